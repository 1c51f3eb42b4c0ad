/*
 * Finds the stretches of one thread that are out of the ordinary. A stretch is the time for which
 * one call, or one line of a call, is on the stack in every sample.
 */
#pragma once

#include "formats/profile/profile.h"

struct stretch {
    int64_t start_ns;
    int64_t end_ns;
};

typedef VECTOR(struct stretch) stretch_vector;

struct stretch_finder;

MUST_USE struct error *stretch_finder_create(const struct profile *profile,
                                             struct stretch_finder **finder_ret);
void stretch_finder_destroy(struct stretch_finder *finder);

/* Replaces the vector's content. The stretches are in order of time, and do not overlap. */
MUST_USE struct error *stretch_finder_scan(struct stretch_finder *finder, const struct track *track,
                                           stretch_vector *unusual_ret);

/* Such time is in no stretch. */
static inline bool stretch_waits_for_work(struct activity activity)
{
    return activity.wait == WAIT_EVENT_LOOP || activity.kind == ACTIVITY_IDLE;
}
