/*
 * Every chunk of declarations is a list in field 1, and every id is field 1 of its message. Packed
 * fields can be joined, so each declaration is packed as it comes and nothing has to be kept alive.
 */
#include "recorder/writer/batch.h"

#define FIELD_1_VARINT 0x08
#define FIELD_1_BYTES 0x0a

#define FULL_BYTES (2U << 20)
#define FULL_ROWS (1U << 16)

static const char *const tags[DECLARATION_KINDS] = {
    [DECLARE_PROCESS] = CHUNK_PROCESSES,
    [DECLARE_THREAD] = CHUNK_THREADS,
    [DECLARE_MAPPING] = CHUNK_MAPPINGS,
    [DECLARE_SYMBOL] = CHUNK_SYMBOLS,
    [DECLARE_FUNCTION] = CHUNK_FUNCTIONS,
    [DECLARE_TAG_SET] = CHUNK_TAG_SETS,
    [DECLARE_RESIDENT_SIZE] = CHUNK_RESIDENT_SIZES,
    [DECLARE_TASK_CHANGE] = CHUNK_TASKS,
    [DECLARE_HEAP_CHANGE] = CHUNK_HEAP,
};

void batch_deinit(struct batch *batch)
{
    chunk_writer_deinit(&batch->chunks);
    for (size_t kind = 0; kind < DECLARATION_KINDS; kind++)
        buffer_deinit(&batch->declarations[kind]);
    sample_block_deinit(&batch->block);
    buffer_deinit(&batch->scratch);
    error_free(TAKE(batch->error));
}

void batch_fail(struct batch *batch, struct error *error)
{
    if (batch->error)
        error_free(error);
    else
        batch->error = error;
}

void message_pack(struct buffer *out, const ProtobufCMessage *message)
{
    uint8_t *room = buffer_room(out, protobuf_c_message_get_packed_size(message) + 1);
    if (room)
        out->size += protobuf_c_message_pack(message, room);
}

static void seal_payload(struct batch *batch, const char *tag, struct buffer *payload)
{
    if (batch_check(batch, !payload->failed) && payload->size)
        batch_fail(batch, chunk_writer_put(&batch->chunks, tag, payload->data, payload->size));
    buffer_clear(payload);
}

static void seal_declarations(struct batch *batch)
{
    for (size_t kind = 0; kind < DECLARE_TASK_CHANGE; kind++)
        seal_payload(batch, tags[kind], &batch->declarations[kind]);
}

static void declare_scratch(struct batch *batch, enum declaration_kind kind)
{
    struct buffer *list = &batch->declarations[kind];
    buffer_put_u8(list, FIELD_1_BYTES);
    buffer_put_varint(list, batch->scratch.size);
    buffer_put(list, batch->scratch.data, batch->scratch.size);
    batch_check(batch, !batch->scratch.failed);
    buffer_clear(&batch->scratch);
    if (list->size >= FULL_BYTES && kind < DECLARE_TASK_CHANGE)
        seal_declarations(batch);
}

void batch_declare(struct batch *batch, enum declaration_kind kind, const ProtobufCMessage *message)
{
    message_pack(&batch->scratch, message);
    declare_scratch(batch, kind);
}

void batch_declare_packed(struct batch *batch, enum declaration_kind kind, uint32_t id,
                          struct bytes packed)
{
    buffer_put_u8(&batch->scratch, FIELD_1_VARINT);
    buffer_put_varint(&batch->scratch, id);
    buffer_put(&batch->scratch, packed.data, packed.size);
    declare_scratch(batch, kind);
}

bool batch_is_full(const struct batch *batch)
{
    const struct sample_block *block = &batch->block;
    return block->samples.count >= FULL_ROWS || block->stacks.count >= FULL_ROWS ||
           batch->chunks.out.size >= FULL_BYTES ||
           batch->declarations[DECLARE_TASK_CHANGE].size >= FULL_BYTES ||
           batch->declarations[DECLARE_HEAP_CHANGE].size >= FULL_BYTES;
}

static void seal_rows(struct batch *batch)
{
    struct sample_block *block = &batch->block;
    if (!block->stacks.count && !block->samples.count)
        return;
    struct buffer *payload = &batch->scratch;
    struct sample_columns columns = sample_block_encode(block, payload);
    if (batch_check(batch, !payload->failed))
        batch_fail(batch, chunk_writer_put_parts(&batch->chunks, CHUNK_SAMPLES, payload->data,
                                                 payload->size, columns.ends, columns.count));
    buffer_clear(payload);
    block->first_frame_id += (uint32_t)block->frames.count;
    block->first_stack_id += (uint32_t)block->stacks.count;
    block->frames.count = block->stacks.count = block->samples.count = 0;
}

void batch_seal(struct batch *batch)
{
    batch->is_urgent = false;
    seal_declarations(batch);
    seal_rows(batch);
    for (size_t kind = DECLARE_TASK_CHANGE; kind < DECLARATION_KINDS; kind++)
        seal_payload(batch, tags[kind], &batch->declarations[kind]);
}

void batch_put_message(struct batch *batch, const char *tag, const ProtobufCMessage *message)
{
    batch_fail(batch, chunk_writer_put_message(&batch->chunks, tag, message));
}

struct error *batch_write(struct batch *batch, struct output *output)
{
    struct buffer *out = &batch->chunks.out;
    batch_check(batch, !out->failed);
    struct error *error =
        batch->error ? TAKE(batch->error) : output_write(output, out->data, out->size);
    buffer_clear(out);
    return error;
}
