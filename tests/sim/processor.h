/* How Linux uses the registers in calls and signals. Each architecture's folder has its rules. */
#pragma once

#include "tests/sim/world.h"

/* Several roles may fall to one register. */
enum role {
    ROLE_PC,
    ROLE_STACK,
    ROLE_NUMBER, /* Of the call that is to be made. */
    ROLE_RESULT,
    ROLE_ARGUMENT, /* The first of six. */
};

/* Takes a struct user_regs_struct, and can be assigned to. */
#define REGISTER(registers, role) \
    (*processor_register((struct user_regs_struct *)&(registers), role))
unsigned long long *processor_register(struct user_regs_struct *registers, unsigned role);

extern const unsigned processor_call_size; /* Of the instruction. */

/* Whether a call that a stop cuts short has lost its first argument, and so stays short. */
extern const bool processor_loses_argument;

/* Clears the registers, and puts the C library's record of the thread at the top of its stack. */
void processor_begin_thread(struct task *task);

/* Zeros, but for the instructions that the sampler has a reason to read. */
void processor_read_code(uint64_t address, uint8_t *into, size_t size);

/* The call that the kernel takes the thread to be in, or -1. */
int64_t processor_call_number(const struct task *task);
uint64_t processor_first_argument(const struct task *task);

/* The thread enters the kernel: by an interrupt, which may be followed by a call. */
void processor_leave_user_code(struct task *task);
void processor_enter_call(struct task *task);

/* On its way out: before each look for signals, to run a handler, and when none is left. */
void processor_before_signals(struct task *task);
void processor_run_handler(struct task *task);
void processor_after_signals(struct task *task);
