/*
 * Rows of integers in memory, which SQL reads as the table `batch` with the columns c0, c1 and so
 * on. Inserting from it is far quicker than binding every value to a statement.
 */
#pragma once

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

/* A row is a word whose bits mark its NULLs, and then a word for each of at most 11 columns. */
struct row_batch {
    const uint64_t *words; /* Borrowed. */
    size_t count;          /* Of words. */
    size_t columns;
};

/* Borrows the batch, which may change between statements. Returns an SQLite status. */
int row_batch_register(sqlite3 *database, struct row_batch *batch);
