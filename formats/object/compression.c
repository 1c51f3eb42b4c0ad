#include "formats/object/compression.h"

#include <zlib.h>
#include <zstd.h>

/* The values of ch_type. */
enum {
    ELF_ZLIB = 1,
    ELF_ZSTD = 2,
};

enum compression compression_take_header(struct cursor *content, size_t address_size,
                                         uint64_t *size_ret)
{
    uint32_t type = (uint32_t)cursor_uint(content, address_size);
    *size_ret = cursor_uint(content, address_size);
    cursor_uint(content, address_size); /* Alignment. */
    if (type == ELF_ZLIB)
        return COMPRESSION_ZLIB;
    return type == ELF_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_UNKNOWN;
}

enum compression compression_take_zdebug_header(struct cursor *content, uint64_t *size_ret)
{
    cursor_u32(content); /* "ZLIB" */
    *size_ret = __builtin_bswap64(cursor_u64(content));
    return COMPRESSION_ZLIB;
}

static bool decompress_into(enum compression compression, const uint8_t *stored, size_t stored_size,
                            uint8_t *data, size_t size)
{
    if (compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(data, size, stored, stored_size) == size;
    uLongf length = (uLongf)size;
    return uncompress(data, &length, stored, (uLong)stored_size) == Z_OK && length == size;
}

struct error *decompress(enum compression compression, const uint8_t *stored, size_t stored_size,
                         uint64_t size, uint8_t **data_ret)
{
    if (compression == COMPRESSION_UNKNOWN)
        return error_new("its compression is unknown");
    if (size > MAX_SECTION_BYTES)
        return error_new("it expands to over %u GiB", (unsigned)(MAX_SECTION_BYTES >> 30));
    AUTO_FREE uint8_t *data = malloc(size + 1);
    if (!data)
        return error_new("it expands to %u MiB, for which there is no memory",
                         (unsigned)(size >> 20));
    if (!decompress_into(compression, stored, stored_size, data, size))
        return error_new("its compressed data is damaged");
    *data_ret = TAKE(data);
    return NULL;
}
