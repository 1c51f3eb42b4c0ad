/* Adds the selected samples of indexes to a profile. */
#pragma once

#include "convert/options.h"
#include "convert/reshape.h"
#include "convert/roots.h"
#include "formats/base/progress.h"

/* What there was to select from, so that an empty profile can be explained. */
struct census {
    uint64_t sample_count;
    uint64_t selected_count;
    uint64_t base_selected_count;
    unsigned passed_filters; /* Those that at least one sample passed. */
    uint64_t waiting_ns;     /* Of the selected samples, without idle time. */
    int64_t end_ns;
    VECTOR(uint64_t) frame_ns;  /* Time by innermost frame, with --focus or --ignore. */
    struct interner task_names; /* With --task. */
};

struct loader {
    const struct options *options;
    struct progress *progress;
    uint64_t rows_read;
    struct profile profile;
    struct census census; /* Leaves out the base, unless a field says otherwise. */
    struct detail detail;
    struct reshaper reshaper;

    VECTOR(uint8_t) frame_matches; /* Bits of enum filter, as far as they were needed. */
    VECTOR(uint8_t) stack_matches;
    struct grafter grafter;
};

/* Call loader_deinit even if this fails. */
MUST_USE struct error *loader_init(struct loader *loader, const struct options *options,
                                   const struct survey *survey, struct progress *progress);
void loader_deinit(struct loader *loader);
#define AUTO_LOADER CLEANUP(loader_deinit)

/* Takes a loaded index. Times count from `start_unix_ns`, which is no later than its own start. */
MUST_USE struct error *loader_add(struct loader *loader, struct index *index, int64_t start_unix_ns,
                                  bool is_base);
