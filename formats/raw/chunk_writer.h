/* Frames payloads as the bytes of a raw file. The caller takes them from `out` and writes them. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "formats/base/buffer.h"
#include "formats/raw/chunk.h"

/* A zeroed writer is ready. */
struct chunk_writer {
    struct buffer out;
    uint32_t epoch; /* Set by the caller. */
    struct buffer packed;
    struct ZSTD_CCtx_s *compressor;
};

void chunk_writer_deinit(struct chunk_writer *writer);

void chunk_writer_put_file_header(struct chunk_writer *writer);

MUST_USE struct error *chunk_writer_put(struct chunk_writer *writer, const char *tag,
                                        const void *payload, size_t size);

/* The same for a payload of unlike parts, which end at these rising offsets. */
MUST_USE struct error *chunk_writer_put_parts(struct chunk_writer *writer, const char *tag,
                                              const void *payload, size_t size, const size_t *ends,
                                              size_t parts);

MUST_USE struct error *chunk_writer_put_message(struct chunk_writer *writer, const char *tag,
                                                const ProtobufCMessage *message);
