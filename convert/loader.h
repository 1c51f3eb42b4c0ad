/* Adds the selected samples of indexes to a profile. */
#pragma once

#include "convert/loader_state.h"

/* Call loader_deinit even if this fails. */
MUST_USE struct error *loader_init(struct loader *loader, const struct options *options,
                                   const struct survey *survey, struct progress *progress);
void loader_deinit(struct loader *loader);
#define AUTO_LOADER CLEANUP(loader_deinit)

/* Takes a loaded index. Times count from `start_unix_ns`, which is no later than its own start. */
MUST_USE struct error *loader_add(struct loader *loader, struct index *index, int64_t start_unix_ns,
                                  bool is_base);

/* After the last index, if the format or the mode shows memory. */
MUST_USE struct error *loader_finish(struct loader *loader);
