/*
 * Gives each distinct byte string an id: 0, 1, 2 and so on, in order of first appearance. Structs
 * without padding serve as keys too. A zeroed interner is empty.
 */
#pragma once

#include <stdint.h>

#include "formats/base/buffer.h"
#include "formats/base/vector.h"

#define INTERNER_NONE UINT32_MAX

struct interner_entry {
    size_t offset;
    uint32_t size;
    uint32_t hash;
};

struct interner {
    struct buffer bytes;
    VECTOR(struct interner_entry) entries; /* By id. */
    uint32_t *slots;
    size_t slot_count;
};

/* Leaves the interner empty and usable. */
void interner_deinit(struct interner *interner);

/*
 * The id of the bytes, which must not lie in the interner itself, or INTERNER_NONE when out of
 * memory. The id is new if it equals what interner_count gave before the call.
 */
MUST_USE uint32_t interner_add(struct interner *interner, const void *data, size_t size);
MUST_USE uint32_t interner_add_string(struct interner *interner, const char *string);

/* INTERNER_NONE if the bytes were never added. */
uint32_t interner_find(const struct interner *interner, const void *data, size_t size);

static inline size_t interner_count(const struct interner *interner)
{
    return interner->entries.count;
}

/* Followed by a NUL, not aligned, and borrowed until the next addition. */
static inline const char *interner_get(const struct interner *interner, uint32_t id)
{
    return (const char *)interner->bytes.data + interner->entries.items[id].offset;
}

static inline size_t interner_size(const struct interner *interner, uint32_t id)
{
    return interner->entries.items[id].size;
}
