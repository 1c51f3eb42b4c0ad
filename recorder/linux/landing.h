/*
 * The system call that a stop has landed in. What Linux leaves of it differs so much between
 * architectures that each implements this in its own folder.
 */
#pragma once

#include "recorder/linux/system_call.h"

struct landing {
    struct system_call call; /* Its number is negative if there is none. */
    int64_t result;
    bool has_lost_argument; /* The first. The call can then be neither restarted nor finished. */
};

/* For a thread that is in a stop. */
struct landing landing_find(os_tid tid, const struct user_regs_struct *registers);
