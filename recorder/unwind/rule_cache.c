#include "recorder/unwind/rule_cache.h"

#define MOST_KEYS 190000U
#define MOST_RULES 8192U

void rule_cache_deinit(struct rule_cache *cache)
{
    map_deinit(&cache->by_key);
    interner_deinit(&cache->distinct);
    vector_deinit(&cache->rules);
    map_deinit(&cache->return_sites);
    map_deinit(&cache->frame_extents);
}

void rule_cache_add(struct rule_cache *cache, uint64_t key, const struct frame_rule *rule)
{
    if (cache->by_key.count >= MOST_KEYS || cache->rules.count >= MOST_RULES)
        rule_cache_deinit(cache);
    size_t used = offsetof(struct frame_rule, saved) + rule->saved_count * sizeof(rule->saved[0]);
    uint32_t index = interner_add(&cache->distinct, rule, used);
    if (index == INTERNER_NONE ||
        (index == cache->rules.count && !vector_append(&cache->rules, *rule)) ||
        !map_put(&cache->by_key, key, index))
        rule_cache_deinit(cache);
}

void rule_cache_note(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count >= MOST_KEYS || !map_put(map, key, value))
        map_deinit(map);
}
