/* Reads the rows of one table of an index, and checks each value. */
#pragma once

#include "formats/index/reader.h"
#include "formats/index/untrusted.h"

/* The columns of one row, taken from left to right. A bad value yields 0 and is remembered. */
struct row {
    struct index *index;
    sqlite3_stmt *statement;
    int column;
    const char *bad_column;
    struct error *error; /* Any other failure. */
    index_sample_visitor *visit;
    void *context;
};

struct table {
    const char *name;
    const char *columns;
    const char *order;
    bool (*read)(struct row *row); /* False when out of memory. */
};

/* `row` brings the index, and what the table's `read` needs. */
MUST_USE struct error *table_read(const struct table *table, struct row row);

/* For a table that the first release did not write. */
MUST_USE struct error *table_read_optional(const struct table *table, struct row row);

/* Blames the column that was taken last. */
void row_reject(struct row *row);

static inline int64_t take_integer(struct row *row)
{
    return sqlite3_value_int64(sqlite3_column_value(row->statement, row->column++));
}

static inline int64_t take_between(struct row *row, int64_t least, int64_t most)
{
    int64_t value = take_integer(row);
    if (value >= least && value <= most)
        return value;
    row_reject(row);
    return 0;
}

/* The id of a row in a table of `count` rows, the zeroed first one included. */
static inline uint32_t take_reference(struct row *row, size_t count)
{
    return (uint32_t)take_between(row, 1, (int64_t)count - 1);
}

static inline uint32_t take_optional_reference(struct row *row, size_t count)
{
    return (uint32_t)take_between(row, 0, (int64_t)count - 1);
}

/* An id of the index's `strings`. */
uint32_t take_text(struct row *row);

/* A position in `tag_sets`. A set without rows is empty. */
uint32_t take_tag_set(struct row *row);
