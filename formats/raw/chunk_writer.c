#include "formats/raw/chunk_writer.h"

#include <zlib.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 6,
    BLOCK_HEADER_SIZE = 3,
    SMALLEST_BLOCK = 400, /* A smaller one does not earn back its code tables. */
};

void chunk_writer_deinit(struct chunk_writer *writer)
{
    buffer_deinit(&writer->out);
    buffer_deinit(&writer->packed);
    ZSTD_freeCCtx(TAKE(writer->compressor));
}

static void put_checksum_since(struct buffer *out, size_t start)
{
    if (!out->failed)
        buffer_put_u32(out, (uint32_t)crc32_z(0, out->data + start, out->size - start));
}

void chunk_writer_put_file_header(struct chunk_writer *writer)
{
    size_t start = writer->out.size;
    buffer_put(&writer->out, RAW_MAGIC, RAW_MAGIC_SIZE);
    buffer_put_u32(&writer->out, RAW_VERSION);
    put_checksum_since(&writer->out, start);
}

/* Gives each part a zstd block, and so codes, of its own. Yields 0 if all went into the frame. */
static size_t compress_parts(ZSTD_CCtx *compressor, ZSTD_outBuffer *frame, const void *payload,
                             size_t size, const size_t *ends, size_t parts)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(compressor, size);
    ZSTD_inBuffer input = {.src = payload};
    for (size_t i = 0; i < parts; i++) {
        if (ends[i] - input.pos < SMALLEST_BLOCK || ends[i] == size)
            continue;
        input.size = ends[i];
        size_t left = ZSTD_compressStream2(compressor, frame, &input, ZSTD_e_flush);
        if (left)
            return left;
    }
    input.size = size;
    return ZSTD_compressStream2(compressor, frame, &input, ZSTD_e_end);
}

struct error *chunk_writer_put(struct chunk_writer *writer, const char *tag, const void *payload,
                               size_t size)
{
    return chunk_writer_put_parts(writer, tag, payload, size, NULL, 0);
}

struct error *chunk_writer_put_parts(struct chunk_writer *writer, const char *tag,
                                     const void *payload, size_t size, const size_t *ends,
                                     size_t parts)
{
    if (size > CHUNK_MAX_PAYLOAD)
        return error_new("a %s chunk of %zu bytes is over the limit of 32 MiB", tag, size);
    if (!writer->compressor)
        writer->compressor = ZSTD_createCCtx();
    struct buffer *out = &writer->out;
    size_t bound = ZSTD_compressBound(size) + parts * BLOCK_HEADER_SIZE;
    uint8_t *room = buffer_room(out, CHUNK_HEADER_SIZE + bound);
    if (!room || !writer->compressor)
        return error_no_memory();

    uint8_t *stored = room + CHUNK_HEADER_SIZE;
    ZSTD_outBuffer frame = {.dst = stored, .size = bound};
    size_t left = compress_parts(writer->compressor, &frame, payload, size, ends, parts);
    if (left)
        return error_new("cannot compress a %s chunk: %s", tag,
                         ZSTD_isError(left) ? ZSTD_getErrorName(left) : "it grew too much");
    size_t stored_size = frame.pos;

    size_t start = out->size;
    buffer_put(out, CHUNK_MARK, CHUNK_MARK_SIZE);
    buffer_put(out, tag, CHUNK_TAG_SIZE);
    buffer_put_u32(out, writer->epoch);
    buffer_put_u32(out, (uint32_t)stored_size);
    buffer_put_u32(out, (uint32_t)size);
    buffer_put_u32(out, (uint32_t)crc32_z(0, stored, stored_size));
    put_checksum_since(out, start);
    out->size += stored_size;
    return NULL;
}

struct error *chunk_writer_put_message(struct chunk_writer *writer, const char *tag,
                                       const ProtobufCMessage *message)
{
    buffer_clear(&writer->packed);
    uint8_t *room = buffer_room(&writer->packed, protobuf_c_message_get_packed_size(message));
    if (!room)
        return error_no_memory();
    return chunk_writer_put(writer, tag, room, protobuf_c_message_pack(message, room));
}
