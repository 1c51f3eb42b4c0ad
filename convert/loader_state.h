/* What the loader carries from one index to the next. */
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
    bool has_allocations[2];    /* By is_base. */
    VECTOR(uint64_t) frame_ns;  /* Time by innermost frame, with --focus or --ignore. */
    struct interner task_names; /* With --task. */
};

struct loader {
    const struct options *options;
    struct progress *progress;
    uint64_t rows_read;
    bool charges_bytes; /* The totals are made of allocations, and no sample of time is read. */
    struct profile profile;
    struct census census; /* Leaves out the base, unless a field says otherwise. */
    struct detail detail;
    struct reshaper reshaper;

    VECTOR(uint8_t) frame_matches; /* Bits of enum filter, as far as they were needed. */
    VECTOR(uint8_t) stack_matches;
    struct grafter grafter;

    VECTOR(size_t) open_blocks; /* Positions in the heap, of the blocks that outlived their file. */
    bool is_in_base;            /* Which heap that is. */
    int64_t latest_start_ns;    /* Of the last index with allocations. */
    uint64_t block_bytes;       /* Of all blocks. */
};
