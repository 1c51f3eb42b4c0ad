/*
 * The latest change of each task that has not ended. A raw file states a wait once, so an index
 * that begins in the middle of the file needs these first. A zeroed set is empty.
 */
#pragma once

#include "symbolizer/index/indexer.h"

struct living_tasks {
    struct map tasks; /* Owned, by the raw file's id. */
    uint64_t change_count;
    uint64_t latest_us;
};

void living_tasks_deinit(struct living_tasks *living);

/* Notes the changes after RECORDING_TASKS, and marks those that only continue a long wait. */
MUST_USE struct error *living_tasks_note(struct living_tasks *living, struct recording *recording);

/* Starts them in a new index, at the time where the earlier one ended. */
MUST_USE struct error *living_tasks_resume(const struct living_tasks *living,
                                           const struct recording *recording,
                                           struct indexer *indexer);
