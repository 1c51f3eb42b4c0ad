#include "formats/index/table_reader.h"

#include <inttypes.h>

#include "formats/base/text.h"

void row_reject(struct row *row)
{
    if (!row->bad_column)
        row->bad_column = sqlite3_column_name(row->statement, row->column - 1);
}

uint32_t take_text(struct row *row)
{
    struct index *index = row->index;
    const char *text = sqlite3_column_blob(row->statement, row->column);
    int size = sqlite3_column_bytes(row->statement, row->column++);
    if (!text)
        return 0;
    buffer_clear(&index->text);
    text_put_printable(&index->text, text, (size_t)size);
    uint32_t id = interner_add(&index->strings, index->text.data, index->text.size);
    if (id != INTERNER_NONE && !index->text.failed)
        return id;
    row->error = error_no_memory();
    return 0;
}

uint32_t take_tag_set(struct row *row)
{
    int64_t id = take_integer(row);
    const uint64_t *position = id ? map_find(&row->index->tag_set_positions, (uint64_t)id) : NULL;
    return position ? (uint32_t)*position : 0;
}

struct error *table_read(const struct table *table, struct row row)
{
    const struct index *index = row.index;
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    struct error *error = untrusted_select(index->database, index->name, table->name,
                                           table->columns, table->order, &statement);
    if (error)
        return error;
    row.statement = statement;
    int result;
    for (uint64_t count = 1; (result = sqlite3_step(statement)) == SQLITE_ROW; count++) {
        row.column = 0;
        if (!table->read(&row))
            return error_no_memory();
        if (row.error)
            return row.error;
        /* Pages that are linked in many times could yield rows without end. */
        if (count > index->file_size)
            return error_new("%s is damaged: table %s repeats itself", index->name, table->name);
        if (row.bad_column)
            return error_new("%s is damaged: row %" PRIu64 " of table %s has a bad %s", index->name,
                             count, table->name, row.bad_column);
    }
    return result == SQLITE_DONE ? NULL : untrusted_error(index->database, index->name);
}

struct error *table_read_optional(const struct table *table, struct row row)
{
    return untrusted_has_table(row.index->database, table->name) ? table_read(table, row) : NULL;
}
