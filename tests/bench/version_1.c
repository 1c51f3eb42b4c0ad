#include "tests/bench/version_1.h"

void version_1_put_file_header(struct chunk_writer *writer)
{
    buffer_put(&writer->out, RAW_MAGIC, RAW_MAGIC_SIZE);
    buffer_put_u32(&writer->out, 1);
    buffer_put_u32(&writer->out, 0x0b432a37); /* The CRC-32 of the above. */
}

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

static void encode_block(const struct sample_block *block, struct buffer *out)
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

struct error *version_1_put_samples(struct chunk_writer *writer, const struct sample_block *block)
{
    AUTO_BUFFER struct buffer payload = {0};
    encode_block(block, &payload);
    struct error *error = buffer_error(&payload);
    return error ? error : chunk_writer_put(writer, CHUNK_SAMPLES, payload.data, payload.size);
}
