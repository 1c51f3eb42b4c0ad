#include "formats/raw/chunk_reader.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "formats/base/cursor.h"
#include "formats/base/file.h"

enum {
    READ_SIZE = 64 * 1024
};

struct chunk_header {
    uint32_t epoch;
    uint32_t stored_size;
    uint32_t payload_size;
    uint32_t checksum;
};

void chunk_reader_init(struct chunk_reader *reader, int fd, const char *name)
{
    *reader = (struct chunk_reader){.fd = fd, .name = name};
}

void chunk_reader_deinit(struct chunk_reader *reader)
{
    buffer_deinit(&reader->window);
    buffer_deinit(&reader->payload);
    ZSTD_freeDCtx(TAKE(reader->decompressor));
}

static size_t available(const struct chunk_reader *reader)
{
    return reader->window.size - reader->consumed;
}

static const uint8_t *ahead(const struct chunk_reader *reader)
{
    return reader->window.data + reader->consumed;
}

static void consume(struct chunk_reader *reader, size_t size)
{
    reader->consumed += size;
    reader->offset += size;
}

/* Reads until `size` bytes are available or the input ends. */
static struct error *fill(struct chunk_reader *reader, size_t size)
{
    struct buffer *window = &reader->window;
    while (available(reader) < size) {
        if (reader->consumed) {
            memmove(window->data, ahead(reader), available(reader));
            window->size -= reader->consumed;
            reader->consumed = 0;
        }
        uint8_t *room = buffer_room(window, READ_SIZE);
        if (!room)
            return error_no_memory();
        size_t count;
        struct error *error = file_read_some(reader->fd, reader->name, room, READ_SIZE, &count);
        if (error || count == 0)
            return error;
        window->size += count;
    }
    return NULL;
}

static bool parse_header(const uint8_t *bytes, size_t size, struct chunk_header *header_ret)
{
    if (size < CHUNK_HEADER_SIZE || memcmp(bytes, CHUNK_MARK, CHUNK_MARK_SIZE) != 0)
        return false;
    struct cursor cursor = cursor_over(bytes, size);
    cursor_seek(&cursor, CHUNK_MARK_SIZE + CHUNK_TAG_SIZE);
    header_ret->epoch = cursor_u32(&cursor);
    header_ret->stored_size = cursor_u32(&cursor);
    header_ret->payload_size = cursor_u32(&cursor);
    header_ret->checksum = cursor_u32(&cursor);
    uLong checksum = crc32_z(0, bytes, cursor.offset);
    return cursor_u32(&cursor) == checksum && header_ret->stored_size <= CHUNK_MAX_STORED &&
           header_ret->payload_size <= CHUNK_MAX_PAYLOAD;
}

/* Leaves the reader at offset 0 if the header is not all there yet. */
static struct error *read_file_header(struct chunk_reader *reader, bool *damaged_ret)
{
    struct error *error = fill(reader, RAW_HEADER_SIZE + CHUNK_HEADER_SIZE);
    size_t size = available(reader);
    if (error || size == 0)
        return error;
    bool has_magic = memcmp(ahead(reader), RAW_MAGIC, MIN_OF(size, RAW_MAGIC_SIZE)) == 0;
    struct chunk_header first;
    if (!has_magic && (size < RAW_HEADER_SIZE || !parse_header(ahead(reader) + RAW_HEADER_SIZE,
                                                               size - RAW_HEADER_SIZE, &first)))
        return error_new("%s is not a rawprof recording", reader->name);
    if (size < RAW_HEADER_SIZE)
        return NULL;

    struct cursor cursor = cursor_over(ahead(reader), size);
    cursor_seek(&cursor, RAW_MAGIC_SIZE);
    uint32_t version = cursor_u32(&cursor);
    uLong checksum = crc32_z(0, cursor.data, cursor.offset);
    *damaged_ret = cursor_u32(&cursor) != checksum;
    if (!*damaged_ret && version > RAW_VERSION)
        return error_new(
            "%s has format version %u, and this rawprof reads up to %d: use a newer one",
            reader->name, version, RAW_VERSION);
    consume(reader, RAW_HEADER_SIZE);
    return NULL;
}

/* Steps over at least one byte, to the next chunk header or the end of the input. */
static struct error *skip_damage(struct chunk_reader *reader)
{
    struct chunk_header header;
    do {
        consume(reader, 1);
        struct error *error = fill(reader, CHUNK_HEADER_SIZE);
        if (error)
            return error;
    } while (available(reader) && !parse_header(ahead(reader), available(reader), &header));
    return NULL;
}

/* Decompresses the chunk ahead, which is all there, and says in chunk->kind whether it is sound. */
static struct error *unpack(struct chunk_reader *reader, const struct chunk_header *header,
                            struct chunk *chunk)
{
    const uint8_t *stored = ahead(reader) + CHUNK_HEADER_SIZE;
    chunk->kind = CHUNK_DAMAGED;
    if (crc32_z(0, stored, header->stored_size) != header->checksum)
        return NULL;
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    uint8_t *payload = buffer_room(&reader->payload, header->payload_size);
    if (!payload || !reader->decompressor)
        return error_no_memory();
    if (ZSTD_decompressDCtx(reader->decompressor, payload, header->payload_size, stored,
                            header->stored_size) != header->payload_size)
        return NULL;
    chunk->kind = CHUNK_SOUND;
    memcpy(chunk->tag, ahead(reader) + CHUNK_MARK_SIZE, CHUNK_TAG_SIZE);
    chunk->epoch = header->epoch;
    chunk->payload = payload;
    chunk->payload_size = header->payload_size;
    return NULL;
}

static struct error *read_chunk(struct chunk_reader *reader, struct chunk *chunk)
{
    struct chunk_header header;
    struct error *error = fill(reader, CHUNK_HEADER_SIZE);
    if (error || available(reader) < CHUNK_HEADER_SIZE)
        return error;
    if (!parse_header(ahead(reader), available(reader), &header)) {
        chunk->kind = CHUNK_DAMAGED;
        return skip_damage(reader);
    }
    size_t size = CHUNK_HEADER_SIZE + header.stored_size;
    error = fill(reader, size);
    if (error || available(reader) < size)
        return error;
    error = unpack(reader, &header, chunk);
    consume(reader, size);
    return error;
}

struct error *chunk_reader_next(struct chunk_reader *reader, struct chunk *chunk_ret)
{
    struct error *error = NULL;
    bool damaged = false;
    if (reader->offset == 0)
        error = read_file_header(reader, &damaged);
    *chunk_ret = (struct chunk){.kind = damaged ? CHUNK_DAMAGED : CHUNK_CUT,
                                .offset = damaged ? 0 : reader->offset};
    if (!error && !damaged && reader->offset > 0)
        error = read_chunk(reader, chunk_ret);

    chunk_ret->size =
        chunk_ret->kind == CHUNK_CUT ? available(reader) : reader->offset - chunk_ret->offset;
    if (chunk_ret->size == 0)
        chunk_ret->kind = CHUNK_END;
    return error;
}

bool chunk_reader_has_chunk(const struct chunk_reader *reader)
{
    struct chunk_header header;
    return available(reader) && parse_header(ahead(reader), available(reader), &header) &&
           available(reader) - CHUNK_HEADER_SIZE >= header.stored_size;
}
