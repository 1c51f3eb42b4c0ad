#include "formats/index/untrusted.h"

#include <ctype.h>

#include "formats/base/buffer.h"

enum {
    APPLICATION_ID = 0x52505246,
    NEWEST_VERSION = 1,
    MAX_ROW_BYTES = 64 << 20,
    XINFO_HIDDEN_COLUMN = 6,
};

struct error *untrusted_error(sqlite3 *database, const char *name)
{
    int code = sqlite3_errcode(database);
    if (code == SQLITE_NOMEM)
        return error_no_memory();
    if (code == SQLITE_CANTOPEN || code == SQLITE_IOERR)
        return error_new("cannot read %s: %s", name, sqlite3_errmsg(database));
    return error_new("%s is damaged or cut short (%s): make it again with symb", name,
                     sqlite3_errmsg(database));
}

static bool read_pragma(sqlite3 *database, const char *sql, int *value_ret)
{
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return false;
    *value_ret = sqlite3_column_int(statement, 0);
    return true;
}

static struct error *check_version(sqlite3 *database, const char *name)
{
    int application;
    int version;
    if (!read_pragma(database, "PRAGMA application_id", &application) ||
        !read_pragma(database, "PRAGMA user_version", &version))
        return untrusted_error(database, name);
    if (application != APPLICATION_ID || version < 1)
        return error_new("%s is an SQLite database, but not a rawprof index", name);
    if (version > NEWEST_VERSION)
        return error_new(
            "%s has index version %d, and this rawprof reads up to %d: use a newer one", name,
            version, NEWEST_VERSION);
    return NULL;
}

struct error *untrusted_open(const char *path, const char *name, sqlite3 **database_ret)
{
    /* An immutable file is read without locks, and without the journals that may lie beside it. */
    AUTO_BUFFER struct buffer uri = {0};
    buffer_put_string(&uri, "file:");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_printf(&uri, isalnum(*at) ? "%c" : "%%%02x", *at);
    buffer_put_string(&uri, "?immutable=1");
    const char *text = buffer_string(&uri);
    if (uri.failed)
        return error_no_memory();
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(text, database_ret, flags, NULL) != SQLITE_OK)
        return untrusted_error(*database_ret, name);

    sqlite3 *database = *database_ret;
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES);
    if (sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) ||
        sqlite3_drop_modules(database, NULL) ||
        sqlite3_exec(database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL))
        return untrusted_error(database, name);
    return check_version(database, name);
}

static bool prepare(sqlite3 *database, struct buffer *sql, sqlite3_stmt **statement_ret)
{
    int result = sqlite3_prepare_v2(database, buffer_string(sql), -1, statement_ret, NULL);
    buffer_clear(sql);
    return result == SQLITE_OK && *statement_ret;
}

bool untrusted_has_table(sqlite3 *database, const char *table)
{
    AUTO_BUFFER struct buffer sql = {0};
    AUTO_FINALIZE sqlite3_stmt *column = NULL;
    buffer_printf(&sql, "PRAGMA table_xinfo(%s)", table);
    /* Damage is left for the reading of the table to report. */
    return !prepare(database, &sql, &column) || sqlite3_step(column) != SQLITE_DONE;
}

struct error *untrusted_select(sqlite3 *database, const char *name, const char *table,
                               const char *columns, const char *order, sqlite3_stmt **statement_ret)
{
    AUTO_BUFFER struct buffer sql = {0};
    buffer_printf(&sql, "SELECT %s FROM %s ORDER BY %s", columns, table, order);
    if (!prepare(database, &sql, statement_ret))
        return untrusted_error(database, name);

    /* Views and virtual tables are switched off, but generated columns cannot be. */
    AUTO_FINALIZE sqlite3_stmt *column = NULL;
    buffer_printf(&sql, "PRAGMA table_xinfo(%s)", table);
    if (!prepare(database, &sql, &column))
        return untrusted_error(database, name);
    while (sqlite3_step(column) == SQLITE_ROW) {
        if (sqlite3_column_int(column, XINFO_HIDDEN_COLUMN))
            return error_new("%s is damaged: table %s has a computed column", name, table);
    }
    return NULL;
}
