/*
 * Samples in order of time, sorted into one track for each thread. Recordings interleave their
 * threads and the formats do not, so what exceeds a few megabytes waits in a temporary file.
 * A zeroed timeline is empty.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/vector.h"

struct timeline_sample {
    int64_t time_ns; /* The end of the wall time that the sample stands for. */
    uint64_t wall_ns;
    uint64_t weight_ns; /* The time that the mode counts. */
    uint32_t stack;
    /* These are filled only for the formats that take every sample. */
    uint32_t origin;
    uint64_t cpu_ns;
    bool is_snapshot; /* Of a running thread. */
};

struct timeline_extent {
    uint64_t offset;
    uint64_t size;
};

struct track {
    uint32_t thread;
    uint64_t weight_ns;
    int64_t last_time_ns;
    VECTOR(struct timeline_extent) spilled;
    struct buffer recent;
};

struct timeline {
    VECTOR(struct track) tracks;
    VECTOR(uint32_t) track_of_thread; /* Its position plus 1. */
    size_t recent_size;
    int spill_fd; /* Open if spill_size is not 0. */
    uint64_t spill_size;
};

void timeline_deinit(struct timeline *timeline);

/* A sample earlier than its thread's last one starts another track for that thread. */
MUST_USE struct error *timeline_add(struct timeline *timeline, uint32_t thread,
                                    const struct timeline_sample *sample);

/* Returns whether to go on. */
typedef bool timeline_visitor(void *context, const struct timeline_sample *sample);

MUST_USE struct error *timeline_visit(const struct timeline *timeline, const struct track *track,
                                      timeline_visitor *visit, void *context);
