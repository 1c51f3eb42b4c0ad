/*
 * The selected allocations of recordings made with --memory, on one axis of time. Each is a sample
 * that stands for more bytes than its own size. A zeroed heap is empty.
 */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"
#include "formats/index/allocation.h"

enum heap_measure {
    HEAP_PEAK,      /* Alive when the blocks add up to the most. */
    HEAP_LEAKS,     /* Allocated in the selected time, and alive at its end. */
    HEAP_ALLOCATED, /* Allocated in the selected time. */
    HEAP_MEASURE_COUNT,
};

struct heap_block {
    int64_t allocated_ns;
    int64_t start_ns; /* It is alive from then until just before end_ns. */
    int64_t end_ns;
    uint64_t bytes; /* That it stands for. */
    uint64_t size;  /* From 1 to `bytes`. */
    uint32_t stack; /* These three are ids in the profile. */
    uint32_t origin;
    uint32_t thread;
    uint8_t birth; /* enum allocation_birth */
    uint8_t fate;  /* enum allocation_fate */
    bool goes_on;  /* Another block stands for it in the next file, so it counts as freed here. */
    bool is_mapped;
};

struct heap_sum {
    uint64_t bytes;
    uint64_t mapped_bytes; /* The part in anonymous mappings. */
    uint64_t samples;
    double variance;
};

struct heap {
    VECTOR(struct heap_block) blocks; /* None lies wholly outside the selected time. */

    bool is_part;   /* The selection leaves out some of its processes' allocations. */
    int64_t end_ns; /* Of its recordings, whatever is selected. */

    /* Set by heap_conclude. */
    int64_t from_ns;
    int64_t until_ns;
    int64_t peak_ns;
    struct heap_sum sums[HEAP_MEASURE_COUNT];
};

void heap_deinit(struct heap *heap);

/* Call it after the last block. It puts them in order of start. False when out of memory. */
MUST_USE bool heap_conclude(struct heap *heap, int64_t from_ns, int64_t until_ns);

bool heap_counts(const struct heap *heap, const struct heap_block *block,
                 enum heap_measure measure);

/* Whether it outlives the selected time. If that is not cut short, each process has its own end. */
static inline bool heap_outlasts(const struct heap *heap, const struct heap_block *block)
{
    return block->end_ns >= heap->until_ns || block->fate == FATE_OPEN ||
           (block->fate == FATE_LEAKED && heap->until_ns >= heap->end_ns);
}

/* What the block adds to the variance of a sum of bytes. 0 if it was certain to be sampled. */
static inline double heap_variance(const struct heap_block *block)
{
    return (double)block->bytes * (double)(block->bytes - block->size);
}
