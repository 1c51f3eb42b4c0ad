/* The resident size of each process over time, and what it says. A zeroed set is empty. */
#pragma once

#include <stdint.h>

#include "formats/base/map.h"
#include "formats/base/vector.h"

/* It holds until the next. */
struct resident_point {
    int64_t time_ns;
    uint64_t bytes; /* 0 while the process is not recorded. */
};

struct resident_track {
    uint32_t process;                     /* An id in the profile. */
    VECTOR(struct resident_point) points; /* Their times rise, and the last has no bytes. */
};

struct resident {
    VECTOR(struct resident_track) tracks;
    struct map numbers; /* A track's position plus 1, by process. */
    bool could_sample;  /* rec --memory works on the system of the last recording. */

    /* How the last recording ended, if that is in the selected time. */
    bool is_cut_off;    /* The file is unfinished. */
    bool was_killed;    /* The command got SIGKILL. */
    uint64_t oom_kills; /* Of any process on the machine, during the run. */
};

void resident_deinit(struct resident *resident);

/* A point replaces those that are no earlier. False when out of memory. */
MUST_USE bool resident_add(struct resident *resident, uint32_t process,
                           struct resident_point point);

/* The greatest size of the track from one time until just before the other. */
uint64_t resident_most(const struct resident_track *track, int64_t from_ns, int64_t until_ns);

/* Of the sum over the processes. */
struct resident_peak {
    uint64_t bytes;
    int64_t time_ns;
    size_t process_count;   /* Of those that were there then. */
    uint64_t largest_bytes; /* That any one process ever had. */
};

/* False when out of memory. */
MUST_USE bool resident_find_peak(const struct resident *resident, struct resident_peak *peak_ret);

struct resident_growth {
    uint32_t process; /* 0 if none keeps growing. */
    uint64_t bytes;
    uint64_t span_ns;
};

/* The process that grows most, of those that grow throughout their time. */
struct resident_growth resident_find_growth(const struct resident *resident);

/* Whether the largest process was last seen at about its peak; with `must_rise`, just after a rise.
 */
bool resident_ends_high(const struct resident *resident, bool must_rise);
