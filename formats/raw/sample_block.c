#include "formats/raw/sample_block.h"

#include "formats/base/cursor.h"

#define LONGEST_US (INT64_MAX / 1000)

enum {
    FRAME_COLUMNS = 3,
    STACK_COLUMNS = 2,
    SAMPLE_COLUMNS = 7,
};

void sample_block_deinit(struct sample_block *block)
{
    vector_deinit(&block->frames);
    vector_deinit(&block->stacks);
    vector_deinit(&block->samples);
}

/* Differences wrap modulo 2^64, here and in get_delta. */
static void put_delta(struct buffer *out, uint64_t value, uint64_t *previous)
{
    buffer_put_zigzag(out, (int64_t)(value - *previous));
    *previous = value;
}

static void encode_samples(const struct sample_block *block, struct buffer *out)
{
    uint64_t previous = 0;
    vector_for_each (sample, &block->samples)
        put_delta(out, sample->thread, &previous);
    previous = 0;
    vector_for_each (sample, &block->samples)
        put_delta(out, sample->time_us, &previous);
    previous = 0;
    vector_for_each (sample, &block->samples) {
        buffer_put_zigzag(out, (int64_t)(sample->wall_us - (sample->time_us - previous)));
        previous = sample->time_us;
    }
    vector_for_each (sample, &block->samples)
        buffer_put_varint(out, sample->cpu_us);
    vector_for_each (sample, &block->samples)
        buffer_put_varint(out, sample->state);
    previous = 0;
    vector_for_each (sample, &block->samples)
        put_delta(out, sample->stack, &previous);
    vector_for_each (sample, &block->samples)
        buffer_put_varint(out, sample->tag_set);
}

void sample_block_encode(const struct sample_block *block, struct buffer *out)
{
    buffer_put_varint(out, block->first_frame_id);
    buffer_put_varint(out, block->frames.count);
    buffer_put_varint(out, block->first_stack_id);
    buffer_put_varint(out, block->stacks.count);
    buffer_put_varint(out, block->samples.count);

    vector_for_each (frame, &block->frames)
        buffer_put_varint(out, frame->kind);
    vector_for_each (frame, &block->frames)
        buffer_put_varint(out, frame->owner);
    vector_for_each (frame, &block->frames)
        buffer_put_varint(out, frame->offset);

    for (size_t i = 0; i < block->stacks.count; i++)
        buffer_put_varint(out, block->first_stack_id + i - block->stacks.items[i].parent);
    vector_for_each (stack, &block->stacks)
        buffer_put_varint(out, stack->frame);

    encode_samples(block, out);
}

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

static void decode_samples(struct sample_block *block, struct cursor *cursor)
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

static void decode_stacks(struct sample_block *block, struct cursor *cursor)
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

struct error *sample_block_decode(struct sample_block *block, const void *payload, size_t size)
{
    struct cursor cursor = cursor_over(payload, size);
    block->first_frame_id = get_small(&cursor, SAMPLE_BLOCK_MAX_ID);
    size_t frames = get_small(
        &cursor, MIN_OF(SAMPLE_BLOCK_MAX_ROWS, SAMPLE_BLOCK_MAX_ID + 1 - block->first_frame_id));
    block->first_stack_id = get_small(&cursor, SAMPLE_BLOCK_MAX_ID);
    size_t stacks = get_small(
        &cursor, MIN_OF(SAMPLE_BLOCK_MAX_ROWS, SAMPLE_BLOCK_MAX_ID + 1 - block->first_stack_id));
    size_t samples = get_small(&cursor, SAMPLE_BLOCK_MAX_ROWS);

    /* Every value takes a byte, so false counts are refused before they cost memory. */
    size_t least = frames * FRAME_COLUMNS + stacks * STACK_COLUMNS + samples * SAMPLE_COLUMNS;
    cursor.failed |= least > cursor_left(&cursor) || (frames && !block->first_frame_id);
    if (!cursor.failed) {
        if (!vector_resize(&block->frames, frames) || !vector_resize(&block->stacks, stacks) ||
            !vector_resize(&block->samples, samples))
            return error_no_memory();
        decode_stacks(block, &cursor);
        decode_samples(block, &cursor);
    }
    return cursor_error(&cursor, "a SMPL chunk");
}
