/* The bits of a sample's state, the same in a raw file and in an index. */
#pragma once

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
};
