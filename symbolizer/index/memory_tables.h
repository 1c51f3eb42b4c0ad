/*
 * Writes the tables `resident_sizes` and `allocations`. An allocation is one row, however many
 * epochs declare it. A zeroed set is empty. Additions yield false when out of memory.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "formats/index/index_writer.h"
#include "schema/raw.pb-c.h"

/* The ids in the index of what an allocation refers to. */
struct allocation_site {
    uint32_t thread;
    uint32_t stack;
    uint32_t tag_set;
};

struct living_allocation {
    uint64_t id; /* This and the next are the raw file's. */
    uint64_t process;
    uint64_t epoch; /* The last that declared it. */
    int64_t allocated_us;
    uint64_t start_us;
    uint64_t size;
    uint64_t bytes;
    struct allocation_site site;
    uint8_t allocator;
    uint8_t birth;
};

struct memory_tables {
    VECTOR(struct saved_size {
        uint64_t process;
        uint64_t time_us;
        uint64_t kibibytes;
    }) sizes;
    VECTOR(struct living_allocation) living;
    struct map positions;    /* In `living`, by id. */
    struct map process_ends; /* Times, by process. */
    uint64_t swept_epoch;    /* The last that has declared all that it took over. */
    uint64_t heap_us;        /* The time of the latest change. */
    uint64_t latest_us;      /* Of anything. */
};

void memory_tables_deinit(struct memory_tables *tables);

MUST_USE bool memory_tables_add_sizes(struct memory_tables *tables, const Raw__ResidentSizes *list);

/* Whether the change needs a site: it brings an allocation that is not known yet. */
bool memory_tables_needs_site(const struct memory_tables *tables, const Raw__HeapChange *change);

/* `epoch` rises from 1. */
MUST_USE bool memory_tables_add_change(struct memory_tables *tables, struct index_writer *writer,
                                       const Raw__HeapChange *change, uint64_t epoch,
                                       struct allocation_site site);

/* After the last chunk. `processes` has the raw ids of those in the index, in its order. */
void memory_tables_write(struct memory_tables *tables, struct index_writer *writer,
                         const struct interner *processes);
