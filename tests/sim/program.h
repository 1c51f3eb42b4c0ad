/* The simulated program: its memory, and its own code, which checks what each system call did. */
#pragma once

#include "tests/sim/world.h"

/* Every program has the same addresses, so that only content tells one from another. */
#define IMAGE_ADDRESS UINT64_C(0x400000)
#define CODE_ADDRESS (IMAGE_ADDRESS + 0x1000)
#define RANDOM_ADDRESS (IMAGE_ADDRESS + 0x2000)
#define DATA_ADDRESS UINT64_C(0x10000000) /* What is written. It is never read. */
#define FIRST_STACK_ADDRESS UINT64_C(0x7f0000000000)
#define STACK_TOP_OFFSET 3584U

#define CALL_OFFSET 4U /* Of the instruction that makes a call, in the code of a step. */
#define CODE_PER_STEP 16U
#define STREAM_FD(task) (3 + (int)((task)->stack_address >> 16 & 0xffff))
#define STREAM_ROOM 16384U

/* Lies at each thread's stack pointer, and says whose stack it is, and when. */
struct stack_mark {
    const struct program *program;
    const struct identity *id;
    uint64_t step_address;
};

/* Gives the thread a stack in its process's program, and sets it to the start of the script. */
void program_begin(struct task *task, const struct step *script);

/* Goes on with the registers as the kernel leaves them. */
void program_resume(struct task *task);

/* Makes this its next step, and ends the one that it is in as soon as can be. */
void program_force_step(struct task *task, const struct step *step);

/* What the thread waits for has come. */
void program_satisfy_wait(struct task *task);

/* Reads within one page, and returns how many bytes that gave. */
size_t program_read(const struct program *program, uint64_t address, void *into, size_t size);

/* Fails the run unless it is in the unused part of the thread's stack. */
void program_write(struct task *task, uint64_t address, const void *data, size_t size);
