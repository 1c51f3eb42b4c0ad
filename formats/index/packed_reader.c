#include "formats/index/packed_reader.h"

#include "formats/base/cursor.h"
#include "formats/base/duration.h"
#include "formats/index/untrusted.h"

enum {
    TRIGGER_COUNT = 3,
    TIMES_AT_ONCE = 128,
};

/* A failure is left for the reading of `samples` to report. */
static bool select_rows(const struct index *index, const char *table, const char *columns,
                        const char *order, sqlite3_stmt **statement_ret)
{
    struct error *error =
        untrusted_select(index->database, index->name, table, columns, order, statement_ret);
    bool is_prepared = !error;
    error_free(error);
    return is_prepared;
}

/* As far as the last row id tells. */
static uint64_t count_samples(const struct index *index)
{
    AUTO_FINALIZE sqlite3_stmt *last = NULL;
    if (!select_rows(index, "samples", "rowid", "rowid DESC", &last) ||
        sqlite3_step(last) != SQLITE_ROW)
        return 0;
    return MIN_OF((uint64_t)sqlite3_column_int64(last, 0), index->file_size);
}

/* They empty the sums when `samples` changes, and go with that table if it is replaced. */
static bool has_triggers(const struct index *index)
{
    static const char sql[] = "SELECT count(*) FROM sqlite_master WHERE type = 'trigger'"
                              " AND tbl_name = 'samples' AND name GLOB 'void_sums_*'";
    AUTO_FINALIZE sqlite3_stmt *count = NULL;
    return sqlite3_prepare_v2(index->database, sql, -1, &count, NULL) == SQLITE_OK &&
           sqlite3_step(count) == SQLITE_ROW && sqlite3_column_int(count, 0) == TRIGGER_COUNT;
}

bool index_has_sums(const struct index *index)
{
    AUTO_FINALIZE sqlite3_stmt *counts = NULL;
    if (!has_triggers(index) || !select_rows(index, "sample_sums", "samples", "rowid", &counts))
        return false;
    uint64_t left = count_samples(index);
    bool has_any = false;
    for (; sqlite3_step(counts) == SQLITE_ROW; has_any = true) {
        uint64_t count = (uint64_t)sqlite3_column_int64(counts, 0);
        if (count == 0 || count > left)
            return false;
        left -= count;
    }
    return has_any && left == 0;
}

/* The blobs of one table, which together account for every sample. */
struct packed_table {
    const struct index *index;
    const char *name;
    sqlite3_stmt *rows;
    struct cursor in;
    uint64_t samples_left;
};

static void packed_table_deinit(struct packed_table *table)
{
    sqlite3_finalize(table->rows);
}

static struct error *packed_table_init(struct packed_table *table, const struct index *index,
                                       const char *name, const char *column)
{
    *table = (struct packed_table){index, name, .samples_left = count_samples(index)};
    return untrusted_select(index->database, index->name, name, column, "rowid", &table->rows);
}

/* Moves to the next row if this one is used up. Without one, the next read fails. */
static struct error *fill(struct packed_table *table)
{
    if (cursor_left(&table->in))
        return NULL;
    int result = sqlite3_step(table->rows);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return untrusted_error(table->index->database, table->index->name);
    const void *blob = sqlite3_column_blob(table->rows, 0);
    table->in = cursor_over(blob, blob ? (size_t)sqlite3_column_bytes(table->rows, 0) : 0);
    return NULL;
}

static struct error *damage(const struct packed_table *table)
{
    return error_new("%s is damaged: table %s does not fit the other tables", table->index->name,
                     table->name);
}

static uint64_t between(struct cursor *in, uint64_t value, uint64_t least, uint64_t most)
{
    in->failed |= value < least || value > most;
    return in->failed ? least : value;
}

static int64_t nanoseconds(struct cursor *in, uint64_t microseconds)
{
    return (int64_t)(between(in, microseconds, 0, INDEX_MAX_US) * NS_PER_US);
}

static void take_sum(struct packed_table *table, struct index_sample *sum)
{
    const struct index *index = table->index;
    struct cursor *in = &table->in;
    sum->thread = (uint32_t)between(in, cursor_varint(in), 1, index->threads.count - 1);
    sum->stack = (uint32_t)between(in, cursor_varint(in), 1, index->stacks.count - 1);
    uint64_t tag_set = cursor_varint(in);
    const uint64_t *position = tag_set ? map_find(&index->tag_set_positions, tag_set) : NULL;
    sum->tag_set = position ? (uint32_t)*position : 0;
    sum->state = (uint32_t)cursor_varint(in);
    sum->repeats = between(in, cursor_varint(in), 1, table->samples_left) - 1;
    sum->wall_ns = nanoseconds(in, cursor_varint(in));
    sum->cpu_ns = nanoseconds(in, cursor_varint(in));
    table->samples_left -= sum->repeats + 1;
}

struct error *index_visit_sums(struct index *index, index_sample_visitor *visit, void *context)
{
    CLEANUP(packed_table_deinit) struct packed_table table;
    struct error *error = packed_table_init(&table, index, "sample_sums", "sums");
    for (struct index_sample sum = {0}; !error && table.samples_left; sum.number++) {
        if ((error = fill(&table)))
            break;
        take_sum(&table, &sum);
        error = table.in.failed ? damage(&table) : visit(context, &sum);
    }
    return error;
}

struct error *index_visit_times(struct index *index, sample_times_visitor *visit, void *context)
{
    CLEANUP(packed_table_deinit) struct packed_table table;
    struct error *error = packed_table_init(&table, index, "sample_times", "times");
    struct cursor *in = &table.in;
    uint64_t time_us = 0;
    uint64_t wall_us = 0;
    while (!error && table.samples_left && !(error = fill(&table))) {
        struct sample_time times[TIMES_AT_ONCE];
        size_t count = 0;
        do {
            times[count].sum = cursor_varint(in);
            time_us += (uint64_t)cursor_zigzag(in);
            wall_us += (uint64_t)cursor_zigzag(in);
            times[count].time_ns = nanoseconds(in, time_us);
            times[count++].wall_ns = nanoseconds(in, wall_us);
        } while (--table.samples_left && count < TIMES_AT_ONCE && cursor_left(in));
        error = in->failed ? damage(&table) : visit(context, times, count);
    }
    return error;
}
