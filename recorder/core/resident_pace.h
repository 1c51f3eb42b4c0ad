/* When a process's resident size is read, and which readings are worth saving. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed for each new program. */
struct resident_pace {
    uint64_t next_reading_ns;
    uint64_t saved_ns;
    uint64_t saved_bytes;
    uint64_t peak_bytes; /* Of those that were saved. */
    bool owes_reading;   /* It has run since the last one, or that one has yet to be saved. */
};

/* Call it in each round. `has_run` is whether the process has, since the last call. */
bool resident_pace_is_due(struct resident_pace *pace, uint64_t now_ns, bool has_run);

/* Counts a reading, which is 0 if it failed. Returns whether to save it. */
bool resident_pace_count(struct resident_pace *pace, uint64_t now_ns, uint64_t bytes);
