/* Reads the chunks of a raw file in order, from a file or a pipe, and resumes after damage. */
#pragma once

#include "formats/base/buffer.h"
#include "formats/raw/chunk.h"

enum chunk_kind {
    CHUNK_SOUND,
    CHUNK_DAMAGED, /* `size` bytes at `offset` were skipped. */
    CHUNK_CUT,     /* The input ends inside what starts at `offset`. */
    CHUNK_END,     /* The input ends at `offset`, between chunks. */
};

struct chunk {
    enum chunk_kind kind;
    uint64_t offset;
    uint64_t size; /* In the file, with the chunk's header. */

    /* Of a sound chunk. The payload is borrowed until the next read. */
    char tag[CHUNK_TAG_SIZE + 1];
    uint32_t epoch;
    const uint8_t *payload;
    size_t payload_size;
};

struct chunk_reader {
    int fd;
    const char *name;
    struct buffer window; /* Bytes read ahead. */
    size_t consumed;      /* Of the window. */
    uint64_t offset;      /* In the file, of the first byte not consumed. */
    struct buffer payload;
    struct ZSTD_DCtx_s *decompressor;
};

/* Borrows the descriptor, and the name for messages. */
void chunk_reader_init(struct chunk_reader *reader, int fd, const char *name);
void chunk_reader_deinit(struct chunk_reader *reader);

/*
 * Fails if the input cannot be read, is of another kind or has a newer version. After CHUNK_CUT or
 * CHUNK_END a further call tries again, which follows a growing file. An empty input is CHUNK_END
 * at offset 0.
 */
MUST_USE struct error *chunk_reader_next(struct chunk_reader *reader, struct chunk *chunk_ret);

/* Whether the next chunk has been read ahead whole, so that taking it cannot wait on a pipe. */
bool chunk_reader_has_chunk(const struct chunk_reader *reader);
