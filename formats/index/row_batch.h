/*
 * Rows of integers in memory, which SQL reads as the table `batch` with the columns c0, c1 and so
 * on. Inserting from it is far quicker than binding every value to a statement.
 */
#pragma once

#include <sqlite3.h>

#include "formats/index/index_writer.h"

/* Of at most 8 columns. */
struct row_batch {
    const struct index_value *values; /* Borrowed. Row after row. */
    size_t count;                     /* Of values. */
    size_t columns;
};

/* Borrows the batch, which may change between statements. Returns an SQLite status. */
int row_batch_register(sqlite3 *database, struct row_batch *batch);
