/* Opens an SQLite file of unknown origin so that reading it runs none of its SQL. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "formats/base/error.h"

/*
 * Fails unless the file is an index of a version that this program reads. `name` is for messages.
 * The caller closes *database_ret, also after a failure.
 */
MUST_USE struct error *untrusted_open(const char *path, const char *name, sqlite3 **database_ret);

/* Prepares "SELECT columns FROM table ORDER BY order", if the table holds plain stored rows. */
MUST_USE struct error *untrusted_select(sqlite3 *database, const char *name, const char *table,
                                        const char *columns, const char *order,
                                        sqlite3_stmt **statement_ret);

bool untrusted_has_table(sqlite3 *database, const char *table);

/* The database's latest failure. */
RETURNS_ERROR struct error *untrusted_error(sqlite3 *database, const char *name);

static inline void untrusted_finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define AUTO_FINALIZE CLEANUP(untrusted_finalize)
