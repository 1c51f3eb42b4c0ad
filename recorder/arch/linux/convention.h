/* How Linux uses a thread's registers. CMake chooses the file that implements it. */
#pragma once

#include <sys/user.h>

#include "recorder/os.h"

struct system_call {
    long number; /* Negative if there is none. */
    uint64_t arguments[6];
};

/* The call that a stopped thread is about to return from, as far as its registers tell. */
struct system_call convention_call(const struct user_regs_struct *registers);
int64_t convention_result(const struct user_regs_struct *registers);
void convention_set_result(struct user_regs_struct *registers, int64_t result);

/* Sends a thread that is about to return from a call back to that instruction, to make this one. */
void convention_call_again(struct user_regs_struct *registers, const struct system_call *call);

/* For a thread that is stopped on entering a call. */
void convention_set_arguments(struct user_regs_struct *registers, const struct system_call *call);

struct registers convention_registers(const struct user_regs_struct *registers);

/* The thread's pthread_t, or 0 where these registers do not have it. */
uint64_t convention_thread_pointer(const struct user_regs_struct *registers);

/* What /proc/PID/syscall tells of a sleeper's registers. */
struct registers convention_sleeper(const struct system_call *call, uint64_t stack_pointer,
                                    uint64_t pc);
