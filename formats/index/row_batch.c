#include "formats/index/row_batch.h"

#include <stdlib.h>

struct batch_table {
    sqlite3_vtab base;
    const struct row_batch *batch;
};

struct batch_cursor {
    sqlite3_vtab_cursor base;
    struct row_batch rest;
};

static int connect_table(sqlite3 *database, void *batch, int count, const char *const *arguments,
                         sqlite3_vtab **table_ret, char **message_ret)
{
    (void)count, (void)arguments, (void)message_ret;
    int status = sqlite3_declare_vtab(
        database, "CREATE TABLE x (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10)");
    struct batch_table *table = status == SQLITE_OK ? calloc(1, sizeof(*table)) : NULL;
    if (!table)
        return status == SQLITE_OK ? SQLITE_NOMEM : status;
    table->batch = batch;
    *table_ret = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static int plan_scan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    (void)table, (void)plan;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor_ret)
{
    (void)table;
    struct batch_cursor *cursor = calloc(1, sizeof(*cursor));
    *cursor_ret = (sqlite3_vtab_cursor *)cursor;
    return cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static struct row_batch *rest_of(sqlite3_vtab_cursor *cursor)
{
    return &((struct batch_cursor *)cursor)->rest;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int count,
                      sqlite3_value **arguments)
{
    (void)plan, (void)plan_text, (void)count, (void)arguments;
    *rest_of(cursor) = *((struct batch_table *)cursor->pVtab)->batch;
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    struct row_batch *rest = rest_of(cursor);
    rest->words += 1 + rest->columns;
    rest->count -= 1 + rest->columns;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    return rest_of(cursor)->count == 0;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
    const uint64_t *row = rest_of(cursor)->words;
    if (!(row[0] >> column & 1))
        sqlite3_result_int64(result, (sqlite3_int64)row[1 + column]);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id_ret)
{
    *id_ret = -(sqlite3_int64)rest_of(cursor)->count;
    return SQLITE_OK;
}

int row_batch_register(sqlite3 *database, struct row_batch *batch)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan_scan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_scan,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    return sqlite3_create_module(database, "batch", &module, batch);
}
