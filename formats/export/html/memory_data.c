/*
 * Times are rounded up to a grid that has the peak on it, so the same blocks are alive then. Blocks
 * that are alike in all else become one. The grid is coarse only if there would be too many.
 */
#include "formats/export/html/memory_data.h"

#include <inttypes.h>

#include "formats/base/duration.h"
#include "formats/export/memory_notes.h"
#include "formats/export/sink.h"

enum {
    MANY_BLOCKS = 200000,
    COARSE_STEPS = 512,
    RESIDENT_STEPS = 20000,
};

enum block_mark {
    MARK_NEW = 1,     /* It counts as allocated. */
    MARK_LASTING = 2, /* It was not freed in the report's time. */
    MARK_OLD = 4,     /* It was allocated before conv's --from, so it is no leak. */
    MARK_EXITED = 8,  /* It lasted until its process ended. */
};

/* It is compared as bytes, and has no padding. */
struct block_key {
    int64_t start_us;
    int64_t end_us;
    int64_t allocated_us;
    uint32_t cell;
    uint32_t thread;
    uint64_t marks;
};

void blocks_deinit(struct blocks *blocks)
{
    for (size_t i = 0; i < BLOCK_COLUMN_COUNT; i++)
        buffer_deinit(&blocks->columns[i]);
}

static int64_t on_grid(const struct heap *heap, int64_t step_us, int64_t time_ns)
{
    int64_t step_ns = step_us * (int64_t)NS_PER_US;
    int64_t distance_ns = time_ns - heap->peak_ns;
    int64_t steps = distance_ns / step_ns + (distance_ns % step_ns > 0);
    return heap->peak_ns / (int64_t)NS_PER_US + steps * step_us;
}

static void put_block(struct blocks *blocks, struct block_key key, struct heap_sum sum,
                      int64_t *previous_us)
{
    struct buffer *columns = blocks->columns;
    buffer_put_zigzag(&columns[BLOCK_START], key.start_us - *previous_us);
    buffer_put_varint(&columns[BLOCK_LENGTH], (uint64_t)(key.end_us - key.start_us));
    buffer_put_varint(&columns[BLOCK_AGE], (uint64_t)MAX_OF(key.start_us - key.allocated_us, 0));
    buffer_put_varint(&columns[BLOCK_BYTES], sum.bytes);
    buffer_put_varint(&columns[BLOCK_SPREAD], (uint64_t)(sum.variance / (double)sum.bytes));
    buffer_put_varint(&columns[BLOCK_CELL], key.cell);
    buffer_put_varint(&columns[BLOCK_THREAD], key.thread);
    buffer_put_varint(&columns[BLOCK_MARKS], key.marks);
    *previous_us = key.start_us;
    blocks->count++;
}

static bool add_heap(struct blocks *blocks, const struct heap *heap, int64_t span_ns,
                     struct tree *cells, int64_t *previous_us)
{
    int64_t step_us =
        heap->blocks.count > MANY_BLOCKS ? span_ns / COARSE_STEPS / (int64_t)NS_PER_US + 1 : 1;
    CLEANUP(interner_deinit) struct interner keys = {0};
    AUTO_VECTOR VECTOR(struct heap_sum) sums = {0};
    vector_for_each (block, &heap->blocks) {
        bool lasts = heap_outlasts(heap, block);
        struct block_key key = {
            .start_us = on_grid(heap, step_us, block->start_ns),
            .end_us = on_grid(heap, step_us, block->end_ns),
            .allocated_us = on_grid(heap, step_us, block->allocated_ns),
            .cell = tree_child(cells, block->stack, block->origin),
            .thread = block->thread,
            .marks = (block->birth == BIRTH_ALLOCATED ? MARK_NEW : 0) | (lasts ? MARK_LASTING : 0) |
                     (block->allocated_ns < heap->from_ns ? MARK_OLD : 0) |
                     (block->fate == FATE_LEAKED ? MARK_EXITED : 0),
        };
        uint32_t id = interner_add(&keys, &key, sizeof(key));
        if (id == INTERNER_NONE || !vector_resize(&sums, interner_count(&keys)))
            return false;
        sums.items[id].bytes += block->bytes;
        sums.items[id].variance += heap_variance(block);
    }
    for (uint32_t id = 0; id < sums.count; id++) {
        struct block_key key;
        memcpy(&key, interner_get(&keys, id), sizeof(key));
        put_block(blocks, key, sums.items[id], previous_us);
    }
    return !cells->failed;
}

struct error *blocks_add(struct blocks *blocks, const struct profile *profile, struct tree *cells)
{
    int64_t previous_us = 0;
    for (size_t side = 0; side < ARRAY_COUNT(profile->heaps); side++) {
        if (!add_heap(blocks, &profile->heaps[side], profile->until_ns - profile->from_ns, cells,
                      &previous_us))
            return error_no_memory();
    }
    return NULL;
}

/* Of the points within one step, only the last stays, and those that are its highest so far. */
static void put_track(struct buffer *json, const struct resident_track *track, int64_t step_ns)
{
    buffer_printf(json, "{\"process\":%u,\"points\":[", track->process);
    uint64_t most = 0;
    for (size_t i = 0; i < track->points.count; i++) {
        const struct resident_point *point = &track->points.items[i];
        bool is_last =
            i + 1 == track->points.count || point[1].time_ns / step_ns != point->time_ns / step_ns;
        if (is_last || point->bytes > most)
            buffer_printf(json, "%s%" PRId64 ",%" PRIu64, i ? "," : "",
                          point->time_ns / (int64_t)NS_PER_US, point->bytes);
        most = is_last ? 0 : MAX_OF(most, point->bytes);
    }
    buffer_put_string(json, "]}");
}

void memory_put_members(struct buffer *json, const struct blocks *blocks,
                        const struct profile *profile)
{
    buffer_printf(json, "\"blockCount\":%zu,\"isHeapPart\":%s,\"resident\":[", blocks->count,
                  profile->heaps[false].is_part ? "true" : "false");
    vector_for_each (track, &profile->resident.tracks) {
        buffer_put_string(json, track == profile->resident.tracks.items ? "" : ",");
        put_track(json, track, (profile->until_ns - profile->from_ns) / RESIDENT_STEPS + 1);
    }
    AUTO_BUFFER struct buffer warning = {0};
    memory_put_warning(&warning, profile);
    buffer_put_string(json, "],\"memoryWarning\":");
    put_json_string(json, buffer_string(&warning));
    buffer_put_u8(json, ',');
    json->failed |= warning.failed;
}
