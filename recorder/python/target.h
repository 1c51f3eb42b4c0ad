/* One way to read the process's memory, whichever of three fetches it. */
#pragma once

#include <string.h>

#include "recorder/space/memory_view.h"

#define TARGET_PAGE_SIZE 4096U

/* Pages already read, for a long walk among neighbouring objects. */
struct page_cache;

/* Released with free. Null when out of memory, which a target accepts. */
struct page_cache *page_cache_create(void);

/* All borrowed. With neither a view nor a cache, each read is a system call. */
struct target {
    struct os_process *process;
    struct memory_view *view;
    struct page_cache *cache;
};

/* False unless all of it was read. */
MUST_USE bool target_read(const struct target *target, uint64_t address, void *into, size_t size);

MUST_USE static inline bool target_word(const struct target *target, uint64_t address,
                                        uint64_t *word_ret)
{
    return target_read(target, address, word_ret, sizeof(*word_ret));
}

/* The pointer in the field of a struct. 0 if that cannot be read, or if `base` is 0. */
static inline uint64_t target_follow(const struct target *target, uint64_t base, int offset)
{
    uint64_t word;
    return base && target_word(target, base + (uint64_t)offset, &word) ? word : 0;
}

/* Fields of a copied struct. The layout's offsets were checked against the size of the copy. */

static inline uint64_t field_u64(const uint8_t *copy, int offset)
{
    uint64_t value;
    memcpy(&value, copy + offset, sizeof(value));
    return value;
}

static inline int32_t field_i32(const uint8_t *copy, int offset)
{
    int32_t value;
    memcpy(&value, copy + offset, sizeof(value));
    return value;
}

/* For a field that some versions lack, and none has first. */
static inline uint64_t field_or_zero(const uint8_t *copy, int offset)
{
    return offset ? field_u64(copy, offset) : 0;
}
