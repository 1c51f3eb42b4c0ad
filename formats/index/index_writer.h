/*
 * Writes an index: the tables of schema/index.sql, row by row. It appears under its name only when
 * it is committed, and is readable by its owner alone. The first failure makes later additions do
 * nothing, so one check after a group of them is enough.
 *
 * The rows of the large tables are inserted on another thread, while the caller makes the next.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "formats/base/error.h"

enum index_table {
    INDEX_RECORDING,
    INDEX_COUNTERS,
    INDEX_WARNINGS,
    INDEX_PROCESSES,
    INDEX_THREADS,
    INDEX_MODULES,
    INDEX_FUNCTIONS,
    INDEX_LOCATIONS,
    INDEX_PYTHON_LOCATIONS,
    INDEX_FRAMES,
    INDEX_STACKS,
    INDEX_TAGS,
    INDEX_SAMPLES,
    INDEX_SAMPLE_SUMS,
    INDEX_SAMPLE_TIMES,
    INDEX_TASKS,
    INDEX_TASK_SAMPLES,
    INDEX_RESIDENT_SIZES,
    INDEX_ALLOCATIONS,
    INDEX_WAITS,
    INDEX_VARIABLES,
    INDEX_SOURCE_FILES,
    INDEX_SOURCE_LINES,
    INDEX_TABLE_COUNT,
};

/* One column of a row. A zeroed value is NULL. */
struct index_value {
    bool is_integer;
    bool is_blob;
    uint64_t integer; /* Or the size of the text. */
    const char *text; /* Borrowed for the call. */
};

static inline struct index_value index_integer(uint64_t integer)
{
    return (struct index_value){.is_integer = true, .integer = integer};
}

/* NULL for 0. */
static inline struct index_value index_optional(uint64_t integer)
{
    return (struct index_value){.is_integer = integer != 0, .integer = integer};
}

static inline struct index_value index_text(const void *text, size_t size)
{
    return (struct index_value){.text = text ? text : "", .integer = size};
}

/* NULL for an empty string. */
static inline struct index_value index_optional_text(const void *text, size_t size)
{
    return (struct index_value){.text = size ? text : NULL, .integer = size};
}

static inline struct index_value index_blob(const void *bytes, size_t size)
{
    return (struct index_value){.is_blob = true, .text = bytes, .integer = size};
}

static inline struct index_value index_string(const char *string)
{
    return index_text(string, strlen(string));
}

/* Call it first of all. It keeps threads from queueing for a lock of SQLite's at each allocation.
 */
void index_writers_set_up(void);

struct index_writer;

/* Refuses to replace a file that is neither empty nor an index. "-" is standard output. */
MUST_USE struct error *index_writer_create(const char *path, struct index_writer **writer_ret);

/* Removes the file unless it was committed. */
void index_writer_destroy(struct index_writer *writer);

/* Takes the columns in the schema's order. Use index_writer_add instead. */
void index_writer_add_row(struct index_writer *writer, enum index_table which,
                          const struct index_value *values, size_t count);

#define index_writer_add(writer, table, ...)                                \
    do {                                                                    \
        const struct index_value values_[] = {__VA_ARGS__};                 \
        index_writer_add_row(writer, table, values_, ARRAY_COUNT(values_)); \
    } while (0)

/* Runs SQL on the rows that were added so far. */
void index_writer_execute(struct index_writer *writer, const char *sql);

/* Inserts the rows that wait. The writer then has no thread, so the process may fork. */
void index_writer_settle(struct index_writer *writer);

/* Where the file is until it is committed. Borrowed; null if it is built in memory. */
const char *index_writer_temporary_path(const struct index_writer *writer);

/* Hands over the first failure so far. One on the other thread shows a little later. */
MUST_USE struct error *index_writer_check(struct index_writer *writer);

MUST_USE struct error *index_writer_commit(struct index_writer *writer);
