#include "formats/raw/sample_block.h"

#include "formats/raw/sample_coding.h"

struct encoder {
    const struct sample_block *block;
    struct buffer *out;
    struct sample_columns *columns;
    struct buffer low_bytes; /* The two halves of the split column that is being made. */
    struct buffer high_parts;
};

void sample_block_deinit(struct sample_block *block)
{
    vector_deinit(&block->frames);
    vector_deinit(&block->stacks);
    vector_deinit(&block->samples);
}

static void end_column(struct encoder *encoder)
{
    encoder->columns->ends[encoder->columns->count++] = encoder->out->size;
}

static void put_split(struct encoder *encoder, uint64_t value)
{
    buffer_put_u8(&encoder->low_bytes, (uint8_t)value);
    buffer_put_varint(&encoder->high_parts, value >> 8);
}

static void end_half(struct encoder *encoder, struct buffer *half)
{
    encoder->out->failed |= half->failed;
    if (half->size)
        buffer_put(encoder->out, half->data, half->size);
    buffer_clear(half);
    end_column(encoder);
}

static void end_split_column(struct encoder *encoder)
{
    end_half(encoder, &encoder->low_bytes);
    end_half(encoder, &encoder->high_parts);
}

static void encode_frames(struct encoder *encoder)
{
    vector_for_each (frame, &encoder->block->frames)
        buffer_put_varint(encoder->out, (uint64_t)frame->owner << FRAME_KIND_BITS | frame->kind);
    end_column(encoder);
    vector_for_each (frame, &encoder->block->frames)
        buffer_put_varint(encoder->out, frame->offset);
    end_column(encoder);
}

static void encode_stacks(struct encoder *encoder)
{
    const struct sample_block *block = encoder->block;
    for (size_t start = 0, end; start < block->stacks.count; start = end) {
        end = branch_end(block, start);
        buffer_put_varint(encoder->out, end - start);
        put_split(encoder, block->stacks.items[start].parent);
    }
    end_column(encoder);
    end_split_column(encoder);

    uint32_t unused = block->first_frame_id;
    uint32_t previous = 0;
    vector_for_each (stack, &block->stacks) {
        uint64_t code = stack->frame == unused         ? FRAME_NEW
                        : stack->frame == previous + 1 ? FRAME_FOLLOWING
                                                       : FRAME_ID + (uint64_t)stack->frame;
        buffer_put_varint(encoder->out, code);
        unused += code == FRAME_NEW;
        previous = stack->frame;
    }
    end_column(encoder);
}

/* Differences wrap modulo 2^64, here and in the decoder. */
static void encode_times(struct encoder *encoder)
{
    uint64_t time = 0;
    vector_for_each (sample, &encoder->block->samples) {
        put_split(encoder, zigzag_code((int64_t)(sample->time_us - time)));
        time = sample->time_us;
    }
    end_split_column(encoder);

    uint64_t wall = 0;
    time = 0;
    vector_for_each (sample, &encoder->block->samples) {
        uint64_t code = sample->wall_us == wall                     ? WALL_SAME
                        : sample->wall_us == sample->time_us - time ? WALL_ELAPSED
                                                                    : WALL_TIME + sample->wall_us;
        buffer_put_varint(encoder->out, code);
        time = sample->time_us;
        wall = sample->wall_us;
    }
    end_column(encoder);
    vector_for_each (sample, &encoder->block->samples)
        buffer_put_varint(encoder->out, sample->cpu_us);
    end_column(encoder);
}

static void encode_exceptions(struct encoder *encoder)
{
    const struct sample_block *block = encoder->block;
    uint32_t expected = tip_above(block, 0);
    uint32_t previous = 0;
    size_t gap = 0;
    vector_for_each (sample, &block->samples) {
        if (expected != NO_TIP && sample->stack == expected) {
            gap++;
        } else {
            buffer_put_varint(encoder->out, gap);
            put_split(encoder, sample->stack == previous ? 0 : 1 + (uint64_t)sample->stack);
            gap = 0;
        }
        previous = sample->stack;
        if (previous >= expected)
            expected = tip_above(block, previous);
    }
    buffer_put_varint(encoder->out, gap);
    end_column(encoder);
    end_split_column(encoder);
}

static void encode_samples(struct encoder *encoder)
{
    uint64_t thread = 0;
    vector_for_each (sample, &encoder->block->samples) {
        buffer_put_zigzag(encoder->out, (int64_t)(sample->thread - thread));
        thread = sample->thread;
    }
    end_column(encoder);
    encode_times(encoder);
    vector_for_each (sample, &encoder->block->samples)
        buffer_put_varint(encoder->out, sample->state);
    end_column(encoder);
    vector_for_each (sample, &encoder->block->samples)
        buffer_put_varint(encoder->out, sample->tag_set);
    end_column(encoder);
    encode_exceptions(encoder);
}

struct sample_columns sample_block_encode(const struct sample_block *block, struct buffer *out)
{
    buffer_put(out, SAMPLE_CODING_MARK, SAMPLE_CODING_MARK_SIZE);
    buffer_put_varint(out, block->first_frame_id);
    buffer_put_varint(out, block->frames.count);
    buffer_put_varint(out, block->first_stack_id);
    buffer_put_varint(out, block->stacks.count);
    buffer_put_varint(out, block->samples.count);

    struct sample_columns columns = {0};
    struct encoder encoder = {.block = block, .out = out, .columns = &columns};
    encode_frames(&encoder);
    encode_stacks(&encoder);
    encode_samples(&encoder);
    buffer_deinit(&encoder.low_bytes);
    buffer_deinit(&encoder.high_parts);
    return columns;
}
