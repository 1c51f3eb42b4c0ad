/*
 * Makes a timeline from an index's sums: each sum is judged once, and its samples then only bring
 * their times. The timeline gets no weights and no CPU time. A zeroed replay is empty.
 */
#pragma once

#include "formats/index/reader.h"
#include "formats/profile/timeline.h"

struct replayed_sum {
    uint32_t thread; /* Of the profile. 0 leaves the samples out. */
    uint32_t stack;
    uint32_t origin;
};

struct replay {
    VECTOR(struct replayed_sum) sums; /* By number. */
};

void replay_deinit(struct replay *replay);

/* Says what the samples of a sum come to. The last call for it counts. */
MUST_USE struct error *replay_note(struct replay *replay, size_t number, struct replayed_sum sum);

MUST_USE struct error *replay_run(const struct replay *replay, struct index *index,
                                  int64_t offset_ns, struct timeline *timeline);
