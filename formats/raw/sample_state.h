/* The bits of a sample's state, the same in a raw file and in an index. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/duration.h"

enum sample_state {
    SAMPLE_RUNNING = 1,
    SAMPLE_HOLDS_GIL = 2,
    SAMPLE_NO_SNAPSHOT = 4, /* The row carries time only. */
    SAMPLE_QUEUED = 8,      /* With SAMPLE_RUNNING: its wall time was spent waiting for a core. */
    SAMPLE_THROTTLED = 16,  /* With SAMPLE_QUEUED: its control group had used up its CPU quota. */

    /* Only in the samples of tasks, in an index. */
    SAMPLE_SUSPENDED = 32,     /* No thread was running it. */
    SAMPLE_READY = 64,         /* With SAMPLE_SUSPENDED: its wait was over. */
    SAMPLE_AWAITS_TASKS = 128, /* Other tasks stand on its stack, and have its time. */
    SAMPLE_LAST = 256,         /* It was still there when the recording of its process ended. */
    SAMPLE_LONG_WAIT = 512,    /* It continues a long wait from an earlier index of a series. */
};

/* A wait is long if it takes half the recording, or this long. */
#define LONG_WAIT_NS (20 * (int64_t)NS_PER_S)

static inline bool is_long_wait(int64_t wait_ns, int64_t recording_ns)
{
    return wait_ns >= recording_ns / 2 || wait_ns >= LONG_WAIT_NS;
}
