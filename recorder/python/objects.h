/*
 * CPython's basic objects, read from outside. Any address may be wild, and any object may be
 * changing: each function checks what it reads, and yields false or 0 otherwise.
 */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/python/layout.h"
#include "recorder/python/target.h"

enum object_kind {
    OBJECT_CODE,
    OBJECT_STRING,
    OBJECT_BYTES,
    OBJECT_LIST,
    OBJECT_DICT,
    OBJECT_MODULE,
    OBJECT_CONTEXT_VARIABLE,
    OBJECT_BITMAP_NODE,
    OBJECT_ARRAY_NODE,
    OBJECT_COLLISION_NODE,
    OBJECT_KIND_COUNT,
};

/*
 * The addresses of built-in types, as they are met. They are known by name, since a symbol may be
 * stripped, or lead to an unused original that the program has copied.
 */
struct known_types {
    uint64_t addresses[OBJECT_KIND_COUNT];
};

/* What reading an object takes. All borrowed. */
struct reader {
    struct target target;
    const struct python_layout *layout;
    struct known_types *types;
};

/* The same reader without its view or cache: for what is read only once, or must be fresh. */
static inline struct reader reader_direct(const struct reader *reader)
{
    return (struct reader){{.process = reader->target.process}, reader->layout, reader->types};
}

/* Whether it is exactly that built-in type. */
MUST_USE bool type_is(const struct reader *reader, uint64_t type, enum object_kind kind);
MUST_USE bool object_is(const struct reader *reader, uint64_t object, enum object_kind kind);

/* Where the items of a str or a bytes object lie. */
struct sequence {
    uint64_t data;
    uint64_t length;
    size_t item_size;
};

MUST_USE bool string_locate(const struct reader *reader, uint64_t string, struct sequence *ret);
MUST_USE bool bytes_locate(const struct reader *reader, uint64_t bytes, struct sequence *ret);

/*
 * Appends the first `max_length` characters as UTF-8. A surrogate that stands for an undecodable
 * byte of a file name becomes that byte again.
 */
MUST_USE bool string_read(const struct reader *reader, uint64_t string, size_t max_length,
                          struct buffer *out);

/* `text` is ASCII, and shorter than 64 characters. */
MUST_USE bool string_equals(const struct reader *reader, uint64_t string, const char *text);
