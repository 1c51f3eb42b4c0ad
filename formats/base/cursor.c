#include "formats/base/cursor.h"

#include <string.h>

uint64_t cursor_long_varint(struct cursor *cursor)
{
    size_t most = MIN_OF(cursor_left(cursor), 10);
    uint64_t value = 0;
    for (size_t i = 0; i < most; i++) {
        uint8_t byte = cursor->data[cursor->offset + i];
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->offset += i + 1;
            return value;
        }
    }
    cursor->failed = true;
    return 0;
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    size_t start = cursor->offset;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (cursor->offset - start);
    if (bits > 0 && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->data + cursor->offset, left) : 0;
    return (const char *)cursor_bytes(cursor, length + 1);
}

struct error *cursor_error(const struct cursor *cursor, const char *what)
{
    return cursor->failed ? error_new("%s is malformed at offset %zu", what, cursor->offset) : NULL;
}
