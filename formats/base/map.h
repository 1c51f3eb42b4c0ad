/* A hash map from 64-bit keys to 64-bit values. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/cleanup.h"

/* Marks a free slot. It is never found, and cannot be put. */
#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key;
    uint64_t value;
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* 0 or a power of two. */
};

void map_deinit(struct map *map);

/* Removes every entry and keeps the storage. */
void map_clear(struct map *map);

/* The key's value, borrowed until the map next changes, or null. */
uint64_t *map_find(const struct map *map, uint64_t key);

/* Like map_find, but a new key is added with the value 0. Null when out of memory. */
MUST_USE uint64_t *map_slot(struct map *map, uint64_t key);

/* Adds or replaces. False when out of memory. */
MUST_USE bool map_put(struct map *map, uint64_t key, uint64_t value);

void map_remove(struct map *map, uint64_t key);

/* The first entry in use at or after `entry`, or null. Use map_for_each instead. */
struct map_entry *map_scan(const struct map *map, struct map_entry *entry);

/* Visits the entries in no particular order. The loop may change values, but not keys. */
#define map_for_each(entry, map)                                              \
    for (struct map_entry * (entry) = map_scan(map, (map)->entries); (entry); \
         (entry) = map_scan(map, (entry) + 1))

/* For maps whose values are pointers. Null if the key is absent. */
static inline void *map_find_pointer(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? (void *)(uintptr_t)*value : NULL;
}
