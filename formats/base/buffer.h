/*
 * Bytes being built. Running out of memory sets `failed` and makes later additions do nothing, so
 * one check at the end is enough. A zeroed buffer is empty.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/error.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Leaves the buffer empty and usable. */
void buffer_deinit(struct buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_deinit)

/* Empties the buffer and keeps its storage. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Room for `size` more bytes, which the caller fills and adds to buffer->size. Null on failure. */
uint8_t *buffer_room(struct buffer *buffer, size_t size);

void buffer_put(struct buffer *buffer, const void *data, size_t size);
void buffer_put_string(struct buffer *buffer, const char *string);
void buffer_put_u8(struct buffer *buffer, uint8_t value);

/* Little-endian. */
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);

#define VARINT_MAX_SIZE 10

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Writes unsigned LEB128 where there is room for it, and returns its end. */
static inline uint8_t *varint_store(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t zigzag_code(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

/* Unsigned LEB128, and the same of the zigzag code. */
void buffer_put_varint(struct buffer *buffer, uint64_t value);
void buffer_put_zigzag(struct buffer *buffer, int64_t value);

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* The content with a NUL after it, borrowed until the next addition. "" if the buffer failed. */
const char *buffer_string(struct buffer *buffer);

/* The out-of-memory error if the buffer failed. */
MUST_USE struct error *buffer_error(const struct buffer *buffer);
