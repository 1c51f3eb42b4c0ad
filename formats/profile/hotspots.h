/*
 * The lines of own code that cost the most. All the time of a stack goes to its innermost own line,
 * so that time in a library belongs to the line that called it. Functions that share a line, such
 * as a lambda and the one that made it, count as that one line.
 */
#pragma once

#include "formats/profile/profile.h"

/* A function outside own code, and the part of a hotspot's time that was spent under it. */
struct helper {
    uint32_t frame; /* 0 if there is none. */
    uint64_t time_ns;
};

struct hotspot {
    uint32_t frame;   /* The own line. 0 for the stacks without one, which go by their package. */
    uint32_t package; /* Text. Set only for those. */
    uint64_t time_ns;
    uint64_t native_ns;
    uint64_t collecting_ns;
    uint64_t mapped_bytes;
    uint64_t samples;
    double variance;         /* Of time_ns, where that is bytes. */
    enum wait_kind wait;     /* The commonest. */
    struct helper called[2]; /* The heaviest that the line called, past any decorator's wrapper. */
    struct helper routine;   /* The heaviest native function at the end of its stacks. */
};

/* Heaviest first. */
typedef VECTOR(struct hotspot) hotspot_vector;

enum hotspot_measure {
    HOTSPOTS_RUNNING,  /* The mode's time, while running. */
    HOTSPOTS_BLOCKED,  /* Wall time. */
    HOTSPOTS_AWAITING, /* That of tasks which wait in own code, from the timeline of tasks. */
};

/* Fills an empty vector from the totals, whose origins must have activities. Leaves out the base.
 */
MUST_USE struct error *hotspots_find(const struct profile *profile, enum hotspot_measure measure,
                                     hotspot_vector *hotspots_ret);

/* The same for the bytes of the heap, whatever the profile's mode. */
MUST_USE struct error *hotspots_find_in_heap(const struct profile *profile,
                                             enum heap_measure measure,
                                             hotspot_vector *hotspots_ret);

/* Where a stack's time goes. These are frames, or 0. */
struct hotspot_place {
    uint32_t line;    /* The innermost own one. */
    uint32_t called;  /* What that line called, outside own code. */
    uint32_t routine; /* The native function that ends the stack. */
};

/* An array by stack, which the caller frees. Null when out of memory. */
MUST_USE struct hotspot_place *hotspots_place_stacks(const struct profile *profile);

/* How long tasks were ready to run, and had to wait for their loop. */
MUST_USE struct error *hotspots_sum_ready(const struct profile *profile, uint64_t *ns_ret);

/* Whether time can be charged to the frame: it is own code, and has a line unless none has. */
bool hotspot_is_own_line(const struct profile *profile, uint32_t frame);
