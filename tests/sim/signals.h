/* What happens to a simulated thread on its way back to its own code: signals and ptrace stops. */
#pragma once

#include "tests/sim/world.h"

/* The program has a handler for the first, without SA_RESTART. The others have their defaults. */
#define HANDLED_SIGNAL SIGUSR2
#define IGNORED_SIGNAL SIGWINCH
#define DUMPING_SIGNAL SIGABRT
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* The kernel's own codes for a call that a signal interrupted. */
enum {
    RESTART_UNLESS_HANDLED = -512, /* ERESTARTSYS, for want of SA_RESTART. */
    RESTART_ALWAYS = -513,
    RESTART_WITHOUT_HANDLER = -514,
    RESTART_THROUGH_BLOCK = -516,
};

/* 0 unless the result is one of those. */
static inline int restart_code_of(int64_t result)
{
    return result <= RESTART_UNLESS_HANDLED && result >= RESTART_THROUGH_BLOCK ? (int)result : 0;
}

void task_send_signal(struct task *task, int signal);
void task_kill(struct task *task);

/* Sends SIGSTOP to the thread, and SIGCONT after that time. */
void task_suspend(struct task *task, uint64_t duration_ns);

/* Enters a ptrace stop, unless it has been killed. */
void task_trap(struct task *task, enum kernel_event event, int value, task_action *next);

void task_return_to_user(struct task *task);
