/*
 * Turns samples of a recording into one index. Samples and stacks go straight to the file, so
 * memory follows the amount of distinct code, not the length of the recording. The index has only
 * what its samples use, and may therefore begin anywhere in a recording.
 */
#pragma once

#include "formats/raw/recording.h"
#include "symbolizer/index/coverage.h"

struct indexer;

/* Borrows the recording. */
MUST_USE struct error *indexer_create(const struct recording *recording, const char *path,
                                      struct indexer **indexer_ret);

/* Leaves no file behind unless the index was finished. */
void indexer_destroy(struct indexer *indexer);

/* Adds whatever the recording's last step has brought. */
MUST_USE struct error *indexer_add_step(struct indexer *indexer, enum recording_step step);

/* Adds the samples of that step. */
MUST_USE struct error *indexer_add_samples(struct indexer *indexer);

/* Adds changes of tasks, which refer to the recording's present epoch. */
MUST_USE struct error *indexer_add_tasks(struct indexer *indexer, Raw__TaskChange *const *changes,
                                         size_t count);

/* Where the index is until it is committed. Borrowed; null if it is in memory. */
const char *indexer_temporary_path(const struct indexer *indexer);

/*
 * The three steps that finish an index. The first writes what the recording says, with its warnings
 * from `first_warning` on. The resolver has to run between the second and the third, which puts the
 * index in place. Several indexers may take the first or the third at once.
 */
MUST_USE struct error *indexer_end_samples(struct indexer *indexer, size_t first_warning);
MUST_USE struct error *indexer_want_code(struct indexer *indexer, struct resolver *resolver,
                                         struct coverage *coverage_ret);
MUST_USE struct error *indexer_commit(struct indexer *indexer, const struct search_paths *paths,
                                      struct coverage *coverage);

/* All those steps, and the resolver's run. */
MUST_USE struct error *indexer_finish(struct indexer *indexer, struct resolver *resolver,
                                      size_t first_warning, struct coverage *coverage_ret);
