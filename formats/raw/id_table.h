/*
 * Items found by the ids of one epoch. Those are dense in a sound file and may be anything up to
 * SAMPLE_BLOCK_MAX_ID in another, so storage comes in pages. Items start zeroed and never move. A
 * zeroed table is empty; every call on one table gives the same item size.
 */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"

#define ID_TABLE_PAGE_ITEMS 512

struct id_table {
    VECTOR(char *) pages;
};

/* Leaves the table empty and usable. */
void id_table_deinit(struct id_table *table);

/* The item, or null if none near it was ever made. */
static inline void *id_table_find(const struct id_table *table, uint64_t id, size_t item_size)
{
    uint64_t page = id / ID_TABLE_PAGE_ITEMS;
    if (page >= table->pages.count || !table->pages.items[page])
        return NULL;
    return table->pages.items[page] + id % ID_TABLE_PAGE_ITEMS * item_size;
}

/* Starts to bring the item into the cache. A long recording's tables do not fit there. */
static inline void id_table_prefetch(const struct id_table *table, uint64_t id, size_t item_size)
{
    __builtin_prefetch(id_table_find(table, id, item_size));
}

/* The item, made if need be. Null when out of memory. */
MUST_USE void *id_table_slot(struct id_table *table, uint32_t id, size_t item_size);
