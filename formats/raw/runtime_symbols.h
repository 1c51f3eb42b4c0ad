/*
 * The SYMS entries of one epoch. Entries arrive between look-ups and may overlap, and the newest
 * wins. Each is filed under the one or two aligned blocks of its own size class that it touches, so
 * adding and finding take constant time. A zeroed set is empty.
 */
#pragma once

#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "schema/raw.pb-c.h"

struct runtime_symbol_link {
    const Raw__Symbol *symbol; /* Borrowed. */
    uint64_t older;            /* The next link of the block, counted from 1; 0 ends the list. */
};

struct runtime_symbols {
    struct map newest; /* From a block's hash to its first link. */
    VECTOR(struct runtime_symbol_link) links;
    uint64_t size_classes; /* A bit for each that is in use. */
};

/* Leaves the set empty and usable. */
void runtime_symbols_deinit(struct runtime_symbols *symbols);

/* False when out of memory. */
MUST_USE bool runtime_symbols_add(struct runtime_symbols *symbols, const Raw__Symbol *symbol);

/* The newest entry that holds the run-time address, or null. */
const Raw__Symbol *runtime_symbols_find(const struct runtime_symbols *symbols, uint64_t mapping_id,
                                        uint64_t address);
