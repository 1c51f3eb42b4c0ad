#include "formats/profile/heap.h"

void heap_deinit(struct heap *heap)
{
    vector_deinit(&heap->blocks);
}

struct release {
    int64_t time_ns;
    uint64_t bytes;
};

static int compare_times(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_starts(const void *first, const void *second)
{
    const struct heap_block *a = first;
    const struct heap_block *b = second;
    return a->start_ns != b->start_ns ? compare_times(a->start_ns, b->start_ns)
                                      : compare_times(a->stack, b->stack);
}

static int compare_releases(const void *first, const void *second)
{
    return compare_times(((const struct release *)first)->time_ns,
                         ((const struct release *)second)->time_ns);
}

/* The first moment with the most bytes. Only a block's start can be one, or the range's. */
static bool find_peak(struct heap *heap)
{
    AUTO_VECTOR VECTOR(struct release) releases = {0};
    vector_for_each (block, &heap->blocks) {
        if (!vector_append(&releases, (struct release){block->end_ns, block->bytes}))
            return false;
    }
    vector_sort(&releases, compare_releases);
    uint64_t allocated = 0;
    uint64_t freed = 0;
    uint64_t most = 0;
    size_t next = 0;
    vector_for_each (block, &heap->blocks) {
        int64_t time_ns = MAX_OF(block->start_ns, heap->from_ns);
        allocated += block->bytes;
        for (; next < releases.count && releases.items[next].time_ns <= time_ns; next++)
            freed += releases.items[next].bytes;
        if (allocated > freed + most) {
            most = allocated - freed;
            heap->peak_ns = time_ns;
        }
    }
    return true;
}

bool heap_conclude(struct heap *heap, int64_t from_ns, int64_t until_ns)
{
    heap->from_ns = from_ns;
    heap->until_ns = until_ns;
    vector_sort(&heap->blocks, compare_starts);
    if (!find_peak(heap))
        return false;
    vector_for_each (block, &heap->blocks) {
        for (enum heap_measure measure = 0; measure < HEAP_MEASURE_COUNT; measure++) {
            if (!heap_counts(heap, block, measure))
                continue;
            heap->sums[measure].bytes += block->bytes;
            heap->sums[measure].mapped_bytes += block->is_mapped ? block->bytes : 0;
            heap->sums[measure].samples++;
            heap->sums[measure].variance += heap_variance(block);
        }
    }
    return true;
}

bool heap_counts(const struct heap *heap, const struct heap_block *block, enum heap_measure measure)
{
    if (measure == HEAP_PEAK)
        return block->start_ns <= heap->peak_ns && heap->peak_ns < block->end_ns;
    if (block->allocated_ns < heap->from_ns)
        return false;
    return measure == HEAP_ALLOCATED ? block->birth == BIRTH_ALLOCATED : heap_outlasts(heap, block);
}
