/* The compressed sections of ELF files. */
#pragma once

#include "formats/base/cursor.h"

#define MAX_SECTION_BYTES (UINT64_C(4) << 30)

enum compression {
    COMPRESSION_UNKNOWN,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
};

/*
 * These take the header of a section's content: one with the flag SHF_COMPRESSED, or in the older
 * way, one called .zdebug_NAME. They give the size that it has once decompressed.
 */
enum compression compression_take_header(struct cursor *content, size_t address_size,
                                         uint64_t *size_ret);
enum compression compression_take_zdebug_header(struct cursor *content, uint64_t *size_ret);

/* Yields exactly `size` bytes, which the caller frees. */
MUST_USE struct error *decompress(enum compression compression, const uint8_t *stored,
                                  size_t stored_size, uint64_t size, uint8_t **data_ret);
