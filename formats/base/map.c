/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "formats/base/map.h"

#include <string.h>

#include "formats/base/hash.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_clear(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        map->entries[i].key = MAP_NO_KEY;
    map->count = 0;
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

/* The entry that has the key, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key != key && map->entries[at].key != MAP_NO_KEY)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    struct map_entry *entry = probe(map, key);
    return entry->key == MAP_NO_KEY ? NULL : &entry->value;
}

static bool grow(struct map *map)
{
    struct map grown = {.capacity = map->capacity ? map->capacity * 2 : 16};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return false;
    map_clear(&grown);
    map_for_each (entry, map)
        *probe(&grown, entry->key) = *entry;
    grown.count = map->count;
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t *map_slot(struct map *map, uint64_t key)
{
    if (key == MAP_NO_KEY || (map->count >= map->capacity / 4 * 3 && !grow(map)))
        return NULL;
    struct map_entry *entry = probe(map, key);
    if (entry->key == MAP_NO_KEY) {
        *entry = (struct map_entry){key, 0};
        map->count++;
    }
    return &entry->value;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    uint64_t *slot = map_slot(map, key);
    if (slot)
        *slot = value;
    return slot != NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].key != MAP_NO_KEY; at = (at + 1) & mask) {
        size_t displacement = (at - home_of(map, map->entries[at].key)) & mask;
        if (displacement >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].key = MAP_NO_KEY;
    map->count--;
}

struct map_entry *map_scan(const struct map *map, struct map_entry *entry)
{
    for (; entry && entry < map->entries + map->capacity; entry++) {
        if (entry->key != MAP_NO_KEY)
            return entry;
    }
    return NULL;
}
