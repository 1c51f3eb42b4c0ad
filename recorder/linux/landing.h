/*
 * The system call that a stop has landed in. What Linux leaves of it differs so much between
 * architectures that each implements this in its own folder.
 */
#pragma once

#include "recorder/linux/system_call.h"

struct landing {
    struct system_call call; /* Its number is negative if there is none, or if it is unsure. */
    int64_t result;
    bool is_unsure; /* A call ended early, perhaps by our doing, and cannot be made again. */
};

/* For a thread that is in a stop. */
struct landing landing_find(os_tid tid, const struct user_regs_struct *registers);

/* Has the thread make the call again, which failed with EINTR. */
void landing_restart(os_tid tid, const struct user_regs_struct *registers,
                     const struct system_call *call);

/* Whether the kernel then still fails the call if one of the program's own handlers runs. */
extern const bool landing_restart_yields_to_handlers;
