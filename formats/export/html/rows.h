/*
 * A report's samples. A row is a stretch of one thread's time, and belongs to a cell: a stack with
 * an origin. Times are microseconds, as in raw files.
 */
#pragma once

#include "formats/profile/profile.h"

enum row_column {
    ROW_GAP, /* From the end of the row before, as a zigzag code. */
    ROW_WALL,
    ROW_CPU,
    ROW_SNAPSHOTS,
    ROW_CELL,
    ROW_COLUMN_COUNT,
};

struct rows {
    /* The rows of each track in turn, of tasks and then of threads; then the base's. As varints. */
    struct buffer columns[ROW_COLUMN_COUNT];
    size_t count;
    VECTOR(size_t) track_ends;
    /* A cell is a child of its stack's id in the profile, and its item is the origin. */
    struct tree cells;
    /* If not 0, each thread's samples were summed by cell within steps of this length. */
    int64_t step_ns;
};

/* Call rows_deinit even if this fails. */
MUST_USE struct error *rows_init(struct rows *rows, const struct profile *profile);
void rows_deinit(struct rows *rows);

static inline int64_t rounded_us(int64_t ns)
{
    return (ns + (ns < 0 ? -500 : 500)) / 1000;
}
