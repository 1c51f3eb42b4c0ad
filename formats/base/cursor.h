/*
 * The checked reader for untrusted bytes. A read that does not fit sets `failed` and yields 0 or
 * null, as do all reads after it, so one check after a group of reads is enough. `offset` then
 * stays where the failed value began. Integers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/error.h"

struct cursor {
    const uint8_t *data; /* Borrowed. */
    size_t size;
    size_t offset;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (cursor->failed || offset > cursor->size)
        cursor->failed = true;
    else
        cursor->offset = offset;
}

/* Steps over `size` bytes and returns them, borrowed. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->data || size > cursor_left(cursor)) {
        cursor->failed |= size > 0;
        return NULL;
    }
    cursor->offset += size;
    return cursor->data + cursor->offset - size;
}

/* An unsigned integer of up to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    cursor->failed |= size > 8;
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    /* Every supported machine is little-endian, and this compiles to one load. */
    if (bytes)
        __builtin_memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

/* Use cursor_varint instead. */
uint64_t cursor_long_varint(struct cursor *cursor);

/* Unsigned LEB128 of at most 10 bytes. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    if (cursor_left(cursor) >= 3) {
        const uint8_t *at = cursor->data + cursor->offset;
        uint64_t value = 0;
#pragma GCC unroll 3
        for (size_t i = 0; i < 3; i++) {
            value |= (uint64_t)(at[i] & 0x7f) << (7 * i);
            if (at[i] < 0x80) {
                cursor->offset += i + 1;
                return value;
            }
        }
    }
    return cursor_long_varint(cursor);
}

static inline int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t code = cursor_varint(cursor);
    return (int64_t)(code >> 1 ^ -(code & 1));
}

/* Signed LEB128, as DWARF has it. */
int64_t cursor_sleb128(struct cursor *cursor);

/* A NUL-terminated string, borrowed. */
const char *cursor_string(struct cursor *cursor);

/* If the cursor failed, an error that names `what` and the offset. */
MUST_USE struct error *cursor_error(const struct cursor *cursor, const char *what);
