/*
 * The threads that are traced. One is traced only for the moment of a sample, so that its signals,
 * debuggers and set-user-id programs work as ever.
 *
 *     seize -> STOPPING -> HELD -> release -> free
 *                                     |        ^
 *                                     v        |
 *                              ENTERING <-> IN_CALL -> DROPPING_SIGPIPE -> free
 *
 * From any state, a thread is also freed by its exec or its end.
 */
#pragma once

#include "recorder/linux/kernel.h"
#include "recorder/linux/remainder.h"

enum tracee_state {
    TRACEE_STOPPING, /* It will stop or end without more help from us. */
    TRACEE_HELD,     /* In a stop, until it is released. */
    TRACEE_ENTERING, /* On its way back into the kernel, for the remainder of a system call. */
    TRACEE_IN_CALL,
    TRACEE_DROPPING_SIGPIPE, /* That the remainder raised, and the whole call would not have. */
    TRACEE_FREE,             /* No longer traced, nor listed. */
};

/* Only tracer.c changes it. A pointer to one is good until the next call that takes the tracer. */
struct tracee {
    os_pid pid;
    os_tid tid;
    enum tracee_state state;
    struct os_thread *owner; /* Borrowed; null if nobody wants the stop. */
    uint64_t asked_ns;
    uint64_t found_stopped_ns;
    int signal;                        /* That it was about to take when it stopped. */
    bool is_suspended;                 /* Its whole process is stopped. */
    struct user_regs_struct registers; /* As it stopped. */
    struct landing landing;
    struct remainder remainder;
};

/* A zeroed one is empty. */
struct tracer {
    VECTOR(struct tracee) tracees;
};

/* Null if it is not listed. */
struct tracee *tracer_find(struct tracer *tracer, os_tid tid);

/*
 * Starts tracing a thread that is not listed; tracer_ask must follow. Returns 0 or an errno. After
 * EAGAIN, pass on the kernel's reports and try again.
 */
int tracer_seize(struct tracer *tracer, os_pid pid, os_tid tid);

/* Lists the thread, and interrupts it unless it is dying. False if it no longer has that id. */
bool tracer_ask(struct tracer *tracer, os_pid pid, os_tid tid, struct os_thread *owner,
                bool is_dying);

/*
 * For when an exec has given the first thread's id to one that we may have seized. If we have, it
 * takes the first thread's place in the list, and is let go when it stops.
 */
void tracer_follow_exec(struct tracer *tracer, os_pid pid);

/* Takes any report of the kernel's. */
void tracer_take_report(struct tracer *tracer, const struct kernel_report *report);

/* Of a held thread: whether the stop may have cut a call short that cannot be repaired. */
bool tracer_may_have_harmed(const struct tracee *tracee);

/* Undoes what the stop did to a system call and lets the thread run: now, or as soon as it stops.
 */
void tracer_release(struct tracer *tracer, struct tracee *tracee);

/*
 * The state of a listed thread, as its letter in /proc, or '?' if that cannot be read. A process's
 * first thread vanishes without a report when another calls exec and takes over its id: then this
 * frees it, and returns 0.
 */
char tracer_check(struct tracer *tracer, struct tracee *tracee);

/* Releases them all. False while any has yet to stop, end or finish a remainder. */
bool tracer_wind_down(struct tracer *tracer);
