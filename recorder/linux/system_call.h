/* What a stop does to each system call of x86-64 Linux. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Results that tell the kernel to restart a call. A tracer sees them; the program never does. */
enum {
    KERNEL_ERESTARTSYS = 512,
    KERNEL_ERESTARTNOINTR = 513,
    KERNEL_ERESTARTNOHAND = 514,
    KERNEL_ERESTART_RESTARTBLOCK = 516,
};

struct system_call {
    long number; /* Negative if the thread is in none. */
    uint64_t arguments[6];
};

/* Whether the result says that the call was broken off before it did anything. */
bool system_call_was_interrupted(int64_t result);

/* Whether a call that failed with EINTR did nothing, so that it can be made again. */
bool system_call_can_restart(const struct system_call *call);

/* Whether its purpose is to wait, so that a thread found in it is doing no work. */
bool system_call_waits(const struct system_call *call);

/* Whether it may block after moving some of its data, and would then be cut short by a stop. */
bool system_call_blocks_midway(const struct system_call *call);
