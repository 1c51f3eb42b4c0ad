/*
 * The part of a system call that a stop cut off, as the calls that complete it. Each has the
 * number, descriptors and flags of the program's own call, so a seccomp filter treats it the same.
 */
#pragma once

#include "recorder/linux/landing.h"

struct remainder {
    os_tid tid;
    struct system_call call; /* The program's. */
    uint64_t scratch;        /* Unused stack, for the iovec and msghdr of the calls. */
    uint64_t files;          /* A hash of the files that its descriptors led to. */
    bool repeats;            /* The whole call is made again. */
    bool sends_to_socket;
    bool is_abandoned;
    uint64_t asked; /* How much the call under way is to move. */
    int64_t result; /* What the program is told if the remainder ends now. */
};

/*
 * Looks at the call that a stopped thread is returning from. True if, left alone, it would have
 * gone on, and a restart will not do.
 */
bool remainder_plan(struct remainder *remainder, os_tid tid, const struct landing *landing,
                    uint64_t stack_pointer);

/* Likewise, as far as can be told without the first argument. */
bool remainder_may_be_owed(os_tid tid, const struct landing *landing);

/* Prepares the call to make next. False if nothing remains. */
bool remainder_next_call(struct remainder *remainder, struct system_call *call_ret);

/*
 * For the moment that the call enters the kernel. If another thread has meanwhile reused one of its
 * descriptors, this abandons the remainder, and gives arguments with which the call does nothing.
 */
bool remainder_abandon_if_reused(struct remainder *remainder, struct system_call *call_ret);

enum remainder_progress {
    REMAINDER_OVER,
    REMAINDER_GOES_ON,
    REMAINDER_INTERRUPTED,
    REMAINDER_FELL_SHORT, /* Because of a signal, a time-out or the other end. */
};

/* Takes the result of the call. */
enum remainder_progress remainder_advance(struct remainder *remainder, int64_t result);
