/* The quick way to an index's samples: the tables `sample_sums` and `sample_times`. */
#pragma once

#include "formats/index/reader.h"

/* Whether those stand for `samples`: not in the first release's index, nor in one that was edited.
 */
bool index_has_sums(const struct index *index);

/*
 * If they do: like index_visit_samples, but a visit stands for all the samples that differ only in
 * their times, and has no time_ns. The sums come in order of first appearance.
 */
MUST_USE struct error *index_visit_sums(struct index *index, index_sample_visitor *visit,
                                        void *context);

/* What its sum does not say of a sample. */
struct sample_time {
    uint64_t sum; /* Its number. Unchecked. */
    int64_t time_ns;
    int64_t wall_ns;
};

typedef struct error *sample_times_visitor(void *context, const struct sample_time *times,
                                           size_t count);

/* Likewise: visits every sample, in the file's order and many at a time. */
MUST_USE struct error *index_visit_times(struct index *index, sample_times_visitor *visit,
                                         void *context);
