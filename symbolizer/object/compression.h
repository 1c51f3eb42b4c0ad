/* The compressed parts of object files. */
#pragma once

#include "formats/base/buffer.h"

#define MAX_SECTION_BYTES (UINT64_C(4) << 30)
#define MAX_MINI_DEBUG_INFO_BYTES (256U << 20)

enum compression {
    COMPRESSION_UNKNOWN,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
};

/* Yields exactly `size` bytes, which the caller frees. */
MUST_USE struct error *decompress(enum compression compression, const uint8_t *stored,
                                  size_t stored_size, uint64_t size, uint8_t **data_ret);

/* Appends the content of an xz stream. False if it is damaged, or this build lacks liblzma. */
MUST_USE bool decompress_xz(const uint8_t *stored, size_t stored_size, struct buffer *out);
