/*
 * A report's resident sizes and allocations. Like a row, a block belongs to a cell. Times are
 * microseconds. A zeroed set of blocks is empty.
 */
#pragma once

#include "formats/profile/profile.h"

enum block_column {
    BLOCK_START, /* From that of the block before, as a zigzag code. */
    BLOCK_LENGTH,
    BLOCK_AGE, /* At its start. */
    BLOCK_BYTES,
    BLOCK_SPREAD, /* Its variance, divided by its bytes. */
    BLOCK_CELL,
    BLOCK_THREAD,
    BLOCK_MARKS,
    BLOCK_COLUMN_COUNT,
};

struct blocks {
    /* In order of start, and then those of the base likewise. As varints. */
    struct buffer columns[BLOCK_COLUMN_COUNT];
    size_t count;
};

void blocks_deinit(struct blocks *blocks);

/* Adds to `cells`, which is that of struct rows. */
MUST_USE struct error *blocks_add(struct blocks *blocks, const struct profile *profile,
                                  struct tree *cells);

/* Appends JSON members, each with a comma after it. */
void memory_put_members(struct buffer *json, const struct blocks *blocks,
                        const struct profile *profile);
