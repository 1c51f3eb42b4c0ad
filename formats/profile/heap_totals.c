#include "formats/profile/heap_totals.h"

static void add_block(struct heap_amount *amount, const struct heap_block *block)
{
    amount->objects += (double)block->bytes / (double)block->size;
    amount->bytes += block->bytes;
}

static bool add_heap(const struct heap *heap, enum heap_measure in_use, heap_total_vector *totals)
{
    CLEANUP(map_deinit) struct map numbers = {0}; /* Positions, plus 1. */
    vector_for_each (block, &heap->blocks) {
        bool is_allocated = heap_counts(heap, block, HEAP_ALLOCATED);
        bool is_in_use = heap_counts(heap, block, in_use);
        if (!is_allocated && !is_in_use)
            continue;
        uint64_t *number = map_slot(&numbers, (uint64_t)block->stack << 32 | block->origin);
        if (number && !*number &&
            vector_append(totals, (struct heap_total){block->stack, .origin = block->origin}))
            *number = totals->count;
        if (!number || !*number)
            return false;
        if (is_allocated)
            add_block(&totals->items[*number - 1].allocated, block);
        if (is_in_use)
            add_block(&totals->items[*number - 1].in_use, block);
    }
    return true;
}

bool heap_totals_find(const struct profile *profile, heap_total_vector *totals_ret)
{
    enum heap_measure in_use = profile->mode == MODE_PEAK ? HEAP_PEAK : HEAP_LEAKS;
    return add_heap(&profile->heaps[false], in_use, totals_ret) &&
           add_heap(&profile->heaps[true], in_use, totals_ret);
}
