/* What can happen just before any call of the sampler, and the plans that say when it does. */
#pragma once

#include "tests/sim/world.h"

struct disturbance {
    const char *name;
    void (*apply)(struct task *task); /* The thread is alive. */
    bool concerns_thread;             /* Otherwise any thread will do. */
    uint32_t settle_us;               /* Its effects are complete by then. */
};

extern const struct disturbance disturbances[];
extern const size_t disturbance_count;

/* Zeroed, it disturbs nothing. */
struct plan {
    /* Either one disturbance before one call, */
    const struct disturbance *disturbance;
    size_t call;
    size_t thread;     /* Counted in the order of birth, from 0. */
    uint32_t stall_us; /* Before the call goes on. */

    /* or several at random. */
    uint64_t random;
    unsigned disturbances_left;
    unsigned burst_left; /* Races take two things at once, so one makes the next more likely. */

    size_t calls;   /* So far. */
    bool has_acted; /* False if there was no such call or thread. */
};

/* `subject` is the thread that the call is about, or null. */
void plan_before_call(struct plan *plan, struct task *subject, bool is_ptrace);
