/* The rules that were compiled for one binary. Addresses are many, and distinct rules few. */
#pragma once

#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "recorder/unwind/frame_rule.h"

/* A zeroed cache is empty. */
struct rule_cache {
    struct map by_key; /* To an index into `rules`. */
    struct interner distinct;
    VECTOR(struct frame_rule) rules;
    struct map return_sites;  /* Whether a function may return to the address. */
    struct map frame_extents; /* Each a struct frame_extent. */
    uint64_t expiry_ns;       /* For code that may change. */
};

/* Leaves the cache empty and usable. */
void rule_cache_deinit(struct rule_cache *cache);

/* Borrowed until the next addition. Null if absent. */
static inline const struct frame_rule *rule_cache_find(const struct rule_cache *cache, uint64_t key)
{
    const uint64_t *index = map_find(&cache->by_key, key);
    return index ? &cache->rules.items[*index] : NULL;
}

/* A full cache is emptied first. Without memory the rule is just not kept. */
void rule_cache_add(struct rule_cache *cache, uint64_t key, const struct frame_rule *rule);

/* Like map_put, for the cache's other maps, and bounded likewise. */
void rule_cache_note(struct map *map, uint64_t key, uint64_t value);
