/* What a thread was doing: the one vocabulary of time, for every view that splits it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum activity_kind {
    ACTIVITY_PYTHON,
    ACTIVITY_NATIVE,
    ACTIVITY_KERNEL, /* Known only where kernel frames were recorded. */
    ACTIVITY_GIL,    /* Waiting for it. */
    ACTIVITY_CORE,   /* Ready to run, and waiting for one. */
    ACTIVITY_THROTTLED,
    ACTIVITY_BLOCKED,
    ACTIVITY_IDLE, /* Waiting for work. This is not the program's time, and tables leave it out. */
    ACTIVITY_COUNT,
};

/* What a blocked or idle thread waits for, as far as its stack tells. */
enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_SLEEP,
    WAIT_LOCK,
    WAIT_EVENT,
    WAIT_QUEUE,
    WAIT_RESULT,
    WAIT_THREAD,
    WAIT_CHILD,
    WAIT_FILE,
    WAIT_NETWORK,
    WAIT_CONNECTION,
    WAIT_POLL,
    WAIT_EVENT_LOOP,
    WAIT_SIGNAL,
    WAIT_AWAIT, /* A task's, of which no more is known. */
    WAIT_TURN,  /* A task is ready, and its loop does something else. */
    WAIT_COUNT,
};

enum activity_mark {
    MARK_COLLECTING = 1,
    MARK_IMPORTING = 2,
    MARK_HOLDS_GIL = 4,
    MARK_SUSPENDED = 8, /* A task that no thread runs. */
    MARK_MAPPED = 16,   /* Bytes of an anonymous mapping. */
};

/* Has no padding. */
struct activity {
    uint8_t kind;
    uint8_t wait;
    uint16_t marks;
};

static inline bool activity_is_running(struct activity activity)
{
    return activity.kind <= ACTIVITY_KERNEL;
}

/* Such as "running in Python" or "waiting for the GIL". */
const char *activity_name(enum activity_kind kind);

/* Such as "asleep" or "waiting for a lock". */
const char *wait_name(enum wait_kind wait);

/* The most telling of those, or "collecting garbage". */
const char *activity_describe(struct activity activity);
