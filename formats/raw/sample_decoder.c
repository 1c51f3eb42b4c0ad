/* Decodes SMPL payloads of both versions. */
#include <string.h>

#include "formats/base/cursor.h"
#include "formats/raw/sample_block.h"
#include "formats/raw/sample_coding.h"

#define LONGEST_US (INT64_MAX / 1000)

/* Passes the value on, or fails the cursor. */
static uint64_t at_most(struct cursor *cursor, uint64_t value, uint64_t most)
{
    cursor->failed |= value > most;
    return cursor->failed ? 0 : value;
}

static uint32_t get_small(struct cursor *cursor, uint32_t most)
{
    return (uint32_t)at_most(cursor, cursor_varint(cursor), most);
}

static uint64_t get_delta(struct cursor *cursor, uint64_t *previous)
{
    *previous += (uint64_t)cursor_zigzag(cursor);
    return *previous;
}

static void decode_v1_samples(struct sample_block *block, struct cursor *cursor)
{
    uint64_t previous = 0;
    vector_for_each (sample, &block->samples)
        sample->thread = get_delta(cursor, &previous);
    previous = 0;
    vector_for_each (sample, &block->samples)
        sample->time_us = at_most(cursor, get_delta(cursor, &previous), LONGEST_US);
    previous = 0;
    vector_for_each (sample, &block->samples) {
        uint64_t elapsed = sample->time_us - previous;
        sample->wall_us = at_most(cursor, get_delta(cursor, &elapsed), LONGEST_US);
        previous = sample->time_us;
    }
    vector_for_each (sample, &block->samples)
        sample->cpu_us = at_most(cursor, cursor_varint(cursor), LONGEST_US);
    vector_for_each (sample, &block->samples)
        sample->state = get_small(cursor, UINT32_MAX);
    previous = 0;
    vector_for_each (sample, &block->samples)
        sample->stack =
            (uint32_t)at_most(cursor, get_delta(cursor, &previous), SAMPLE_BLOCK_MAX_ID);
    vector_for_each (sample, &block->samples)
        sample->tag_set = get_small(cursor, SAMPLE_BLOCK_MAX_ID);
}

static void decode_v1_stacks(struct sample_block *block, struct cursor *cursor)
{
    vector_for_each (frame, &block->frames)
        frame->kind = get_small(cursor, RAW_FRAME_MARKER);
    vector_for_each (frame, &block->frames)
        frame->owner = get_small(cursor, SAMPLE_BLOCK_MAX_ID);
    vector_for_each (frame, &block->frames)
        frame->offset = cursor_varint(cursor);

    uint32_t id = block->first_stack_id;
    vector_for_each (stack, &block->stacks) {
        uint32_t distance = get_small(cursor, id);
        cursor->failed |= distance == 0;
        stack->parent = id++ - distance;
    }
    vector_for_each (stack, &block->stacks)
        stack->frame = get_small(cursor, SAMPLE_BLOCK_MAX_ID);
}

/* The next value of a split column, whose low bytes were taken from the cursor before. */
static uint64_t get_split(struct cursor *cursor, const uint8_t *low_bytes, size_t row)
{
    uint64_t high = at_most(cursor, cursor_varint(cursor), UINT64_MAX >> 8);
    return cursor->failed ? 0 : high << 8 | low_bytes[row];
}

static void decode_frames(struct sample_block *block, struct cursor *cursor)
{
    vector_for_each (frame, &block->frames) {
        uint64_t code = cursor_varint(cursor);
        frame->kind = code % (1U << FRAME_KIND_BITS);
        frame->owner = (uint32_t)at_most(cursor, code >> FRAME_KIND_BITS, SAMPLE_BLOCK_MAX_ID);
    }
    vector_for_each (frame, &block->frames)
        frame->offset = cursor_varint(cursor);
}

static void decode_parents(struct sample_block *block, struct cursor *cursor)
{
    struct cursor lengths = *cursor;
    size_t branches = 0;
    for (size_t left = block->stacks.count; left && !cursor->failed; branches++) {
        uint32_t length = get_small(cursor, (uint32_t)left);
        cursor->failed |= length == 0;
        left -= length;
    }
    const uint8_t *low_bytes = cursor_bytes(cursor, branches);
    uint32_t id = block->first_stack_id;
    for (size_t branch = 0; branch < branches && !cursor->failed; branch++) {
        uint64_t parent = get_split(cursor, low_bytes, branch);
        cursor->failed |= parent >= id;
        for (uint64_t left = cursor_varint(&lengths); left; left--, parent = id++)
            block->stacks.items[id - block->first_stack_id].parent = (uint32_t)parent;
    }
}

static void decode_frame_ids(struct sample_block *block, struct cursor *cursor)
{
    uint64_t unused = block->first_frame_id;
    uint64_t frame = 0;
    vector_for_each (stack, &block->stacks) {
        uint64_t code = cursor_varint(cursor);
        frame = code == FRAME_NEW         ? unused++
                : code == FRAME_FOLLOWING ? frame + 1
                                          : code - FRAME_ID;
        stack->frame = (uint32_t)at_most(cursor, frame, SAMPLE_BLOCK_MAX_ID);
    }
}

static void decode_times(struct sample_block *block, struct cursor *cursor)
{
    const uint8_t *low_bytes = cursor_bytes(cursor, block->samples.count);
    uint64_t time = 0;
    for (size_t row = 0; row < block->samples.count; row++) {
        uint64_t zigzag = get_split(cursor, low_bytes, row);
        time += zigzag >> 1 ^ -(zigzag & 1);
        block->samples.items[row].time_us = at_most(cursor, time, LONGEST_US);
    }
    uint64_t wall = 0;
    time = 0;
    vector_for_each (sample, &block->samples) {
        uint64_t code = cursor_varint(cursor);
        if (code != WALL_SAME)
            wall = code == WALL_ELAPSED ? sample->time_us - time : code - WALL_TIME;
        sample->wall_us = at_most(cursor, wall, LONGEST_US);
        time = sample->time_us;
    }
    vector_for_each (sample, &block->samples)
        sample->cpu_us = at_most(cursor, cursor_varint(cursor), LONGEST_US);
}

static void decode_stack_ids(struct sample_block *block, struct cursor *cursor)
{
    struct cursor gaps = *cursor;
    uint32_t left = (uint32_t)block->samples.count;
    size_t exceptions = 0;
    for (left -= get_small(cursor, left); left && !cursor->failed; exceptions++)
        left -= 1 + get_small(cursor, left - 1);
    const uint8_t *low_bytes = cursor_bytes(cursor, exceptions);
    if (cursor->failed)
        return;

    uint32_t expected = tip_above(block, 0);
    uint64_t gap = cursor_varint(&gaps);
    uint64_t stack = 0;
    size_t exception = 0;
    vector_for_each (sample, &block->samples) {
        if (gap) {
            stack = expected;
            gap--;
        } else {
            uint64_t code = get_split(cursor, low_bytes, exception++);
            stack = code ? code - 1 : stack;
            gap = cursor_varint(&gaps);
        }
        sample->stack = (uint32_t)at_most(cursor, stack, SAMPLE_BLOCK_MAX_ID);
        if (sample->stack >= expected)
            expected = tip_above(block, sample->stack);
    }
}

static void decode_samples(struct sample_block *block, struct cursor *cursor)
{
    uint64_t thread = 0;
    vector_for_each (sample, &block->samples)
        sample->thread = get_delta(cursor, &thread);
    decode_times(block, cursor);
    vector_for_each (sample, &block->samples)
        sample->state = get_small(cursor, UINT32_MAX);
    vector_for_each (sample, &block->samples)
        sample->tag_set = get_small(cursor, SAMPLE_BLOCK_MAX_ID);
    decode_stack_ids(block, cursor);
}

struct error *sample_block_decode(struct sample_block *block, const void *payload, size_t size)
{
    struct cursor cursor = cursor_over(payload, size);
    bool is_v1 = size < SAMPLE_CODING_MARK_SIZE ||
                 memcmp(payload, SAMPLE_CODING_MARK, SAMPLE_CODING_MARK_SIZE) != 0;
    if (!is_v1)
        cursor_seek(&cursor, SAMPLE_CODING_MARK_SIZE);
    block->first_frame_id = get_small(&cursor, SAMPLE_BLOCK_MAX_ID);
    size_t frames = get_small(
        &cursor, MIN_OF(SAMPLE_BLOCK_MAX_ROWS, SAMPLE_BLOCK_MAX_ID + 1 - block->first_frame_id));
    block->first_stack_id = get_small(&cursor, SAMPLE_BLOCK_MAX_ID);
    size_t stacks = get_small(
        &cursor, MIN_OF(SAMPLE_BLOCK_MAX_ROWS, SAMPLE_BLOCK_MAX_ID + 1 - block->first_stack_id));
    size_t samples = get_small(&cursor, SAMPLE_BLOCK_MAX_ROWS);

    /* A row takes at least so many bytes, so false counts are refused before they cost memory. */
    size_t least = frames * 2 + stacks + samples * 7;
    cursor.failed |= least > cursor_left(&cursor) || (frames && !block->first_frame_id);
    if (cursor.failed)
        return cursor_error(&cursor, "a SMPL chunk");
    if (!vector_resize(&block->frames, frames) || !vector_resize(&block->stacks, stacks) ||
        !vector_resize(&block->samples, samples))
        return error_no_memory();
    if (is_v1) {
        decode_v1_stacks(block, &cursor);
        decode_v1_samples(block, &cursor);
    } else {
        decode_frames(block, &cursor);
        decode_parents(block, &cursor);
        decode_frame_ids(block, &cursor);
        decode_samples(block, &cursor);
    }
    return cursor_error(&cursor, "a SMPL chunk");
}
