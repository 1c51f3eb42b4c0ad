#include "formats/index/index_writer.h"

#include <sqlite3.h>

#include "formats/base/buffer.h"
#include "formats/base/file.h"
#include "formats/base/job.h"
#include "formats/base/vector.h"
#include "formats/index/row_batch.h"
#include "formats/raw/overwrite.h"
#include "schema/index_sql.h"

enum {
    BATCH_WORDS = 1 << 17, /* Some milliseconds of work, which is worth a thread. */
};

static const struct {
    const char *name;
    bool is_batched; /* Only a table without text may be. */
} table_kinds[INDEX_TABLE_COUNT] = {
    [INDEX_RECORDING] = {"recording", false},
    [INDEX_COUNTERS] = {"counters", false},
    [INDEX_WARNINGS] = {"warnings", false},
    [INDEX_PROCESSES] = {"processes", false},
    [INDEX_THREADS] = {"threads", false},
    [INDEX_MODULES] = {"modules", false},
    [INDEX_FUNCTIONS] = {"functions", false},
    [INDEX_LOCATIONS] = {"locations", true},
    [INDEX_PYTHON_LOCATIONS] = {"python_locations", true},
    [INDEX_FRAMES] = {"frames", false},
    [INDEX_STACKS] = {"stacks", true},
    [INDEX_TAGS] = {"tags", false},
    [INDEX_SAMPLES] = {"samples", true},
    [INDEX_SAMPLE_SUMS] = {"sample_sums", false},
    [INDEX_SAMPLE_TIMES] = {"sample_times", false},
    [INDEX_TASKS] = {"tasks", false},
    [INDEX_TASK_SAMPLES] = {"task_samples", true},
    [INDEX_RESIDENT_SIZES] = {"resident_sizes", true},
    [INDEX_ALLOCATIONS] = {"allocations", true},
    [INDEX_WAITS] = {"waits", false},
    [INDEX_VARIABLES] = {"variables", false},
    [INDEX_SOURCE_FILES] = {"source_files", false},
    [INDEX_SOURCE_LINES] = {"source_lines", false},
};

typedef VECTOR(uint64_t) word_vector;

struct table {
    sqlite3_stmt *insert;
    size_t columns;
    word_vector waiting; /* As in a row_batch. */
};

struct index_writer {
    struct pending_file file;
    char *name; /* For messages. */
    sqlite3 *database;
    struct table tables[INDEX_TABLE_COUNT];
    bool has_failed;
    struct error *failure;

    /* While the job runs, it alone may touch the database and these. */
    struct job job;
    sqlite3_stmt *batch_insert; /* Null unless there is a status to collect. */
    word_vector batch_words;
    struct row_batch batch;
    int batch_status;
};

void index_writers_set_up(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static void fail(struct index_writer *writer, struct error *error)
{
    if (writer->has_failed)
        error_free(error);
    else
        writer->failure = error;
    writer->has_failed = true;
}

static void expect(struct index_writer *writer, int status, int expected)
{
    if (status == expected)
        return;
    int cause = (status & 0xff) == SQLITE_IOERR ? sqlite3_system_errno(writer->database) : 0;
    if (cause)
        fail(writer, error_errno(cause, "cannot write %s", writer->name));
    else
        fail(writer,
             error_new("cannot write %s: %s", writer->name, sqlite3_errmsg(writer->database)));
}

static void insert_batch(void *context)
{
    struct index_writer *writer = context;
    writer->batch_status = sqlite3_step(writer->batch_insert);
}

static void end_batch(struct index_writer *writer)
{
    job_wait(&writer->job);
    if (!writer->batch_insert)
        return;
    expect(writer, writer->batch_status, SQLITE_DONE);
    sqlite3_reset(TAKE(writer->batch_insert));
}

static void execute(struct index_writer *writer, const char *sql)
{
    if (!writer->has_failed)
        expect(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL), SQLITE_OK);
}

/* An index for a pipe is built in memory, since SQLite needs to seek. */
static void open_database(struct index_writer *writer)
{
    const char *path = writer->file.temporary ? writer->file.temporary : ":memory:";
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s%s", strncmp(path, "file:", 5) == 0 ? "./" : "", path);
    if (name.failed) {
        fail(writer, error_no_memory());
        return;
    }
    expect(writer,
           sqlite3_open_v2(buffer_string(&name), &writer->database,
                           SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW,
                           NULL),
           SQLITE_OK);
    if (!writer->has_failed)
        expect(writer, row_batch_register(writer->database, &writer->batch), SQLITE_OK);
    /* The triggers are for those who edit the index later. */
    if (!writer->has_failed)
        expect(writer, sqlite3_db_config(writer->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL),
               SQLITE_OK);
    execute(writer, "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    " PRAGMA temp_store = MEMORY; BEGIN");
    execute(writer, index_sql);
}

struct error *index_writer_create(const char *path, struct index_writer **writer_ret)
{
    struct error *error = overwrite_check(path, CONTENT_INDEX);
    if (error)
        return error;
    struct index_writer *writer = calloc(1, sizeof(*writer));
    if (!writer)
        return error_no_memory();
    writer->name = strdup(strcmp(path, "-") == 0 ? "standard output" : path);
    error = writer->name ? pending_file_init(&writer->file, path, true) : error_no_memory();
    if (!error) {
        open_database(writer);
        error = index_writer_check(writer);
    }
    if (error)
        index_writer_destroy(TAKE(writer));
    *writer_ret = writer;
    return error;
}

static void close_database(struct index_writer *writer)
{
    end_batch(writer);
    vector_deinit(&writer->batch_words);
    for (size_t i = 0; i < INDEX_TABLE_COUNT; i++) {
        sqlite3_finalize(TAKE(writer->tables[i].insert));
        vector_deinit(&writer->tables[i].waiting);
    }
    sqlite3_close(TAKE(writer->database));
}

void index_writer_destroy(struct index_writer *writer)
{
    if (!writer)
        return;
    close_database(writer);
    pending_file_deinit(&writer->file);
    error_free(writer->failure);
    free(writer->name);
    free(writer);
}

static void prepare(struct index_writer *writer, enum index_table which)
{
    struct table *table = &writer->tables[which];
    bool is_batched = table_kinds[which].is_batched;
    AUTO_BUFFER struct buffer sql = {0};
    /* OR FAIL spares SQLite a journal for each statement. */
    buffer_printf(&sql, "INSERT OR FAIL INTO %s %s", table_kinds[which].name,
                  is_batched ? "SELECT c0" : "VALUES (?");
    for (unsigned i = 1; i < table->columns; i++)
        buffer_printf(&sql, is_batched ? ", c%u" : ", ?%u", is_batched ? i : i + 1);
    buffer_put_string(&sql, is_batched ? " FROM batch" : ")");
    const char *text = buffer_string(&sql);
    if (sql.failed)
        fail(writer, error_no_memory());
    else
        expect(writer, sqlite3_prepare_v2(writer->database, text, -1, &table->insert, NULL),
               SQLITE_OK);
}

static int bind(sqlite3_stmt *statement, int position, const struct index_value *value)
{
    if (value->is_integer)
        return sqlite3_bind_int64(statement, position, (sqlite3_int64)value->integer);
    if (value->is_blob)
        return sqlite3_bind_blob64(statement, position, value->text, value->integer, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, value->text, value->integer, SQLITE_STATIC,
                               SQLITE_UTF8);
}

/* Null after a failure. */
static sqlite3_stmt *statement_for(struct index_writer *writer, enum index_table which)
{
    end_batch(writer);
    if (!writer->has_failed && !writer->tables[which].insert)
        prepare(writer, which);
    return writer->has_failed ? NULL : writer->tables[which].insert;
}

static void insert_row(struct index_writer *writer, enum index_table which,
                       const struct index_value *values, size_t count)
{
    sqlite3_stmt *insert = statement_for(writer, which);
    if (!insert)
        return;
    int status = SQLITE_OK;
    for (size_t i = 0; i < count && status == SQLITE_OK; i++)
        status = bind(insert, (int)i + 1, &values[i]);
    expect(writer, status == SQLITE_OK ? sqlite3_step(insert) : status, SQLITE_DONE);
    sqlite3_reset(insert);
}

/* Makes the table's waiting rows the batch. Returns whether there is one to insert. */
static bool begin_batch(struct index_writer *writer, enum index_table which)
{
    struct table *table = &writer->tables[which];
    if (!table->waiting.count)
        return false;
    writer->batch_insert = statement_for(writer, which);
    word_vector words = table->waiting;
    table->waiting = writer->batch_words;
    table->waiting.count = 0;
    writer->batch_words = words;
    writer->batch = (struct row_batch){words.items, words.count, table->columns};
    return writer->batch_insert != NULL;
}

void index_writer_add_row(struct index_writer *writer, enum index_table which,
                          const struct index_value *values, size_t count)
{
    struct table *table = &writer->tables[which];
    table->columns = count;
    if (!table_kinds[which].is_batched) {
        insert_row(writer, which, values, count);
        return;
    }
    if (!vector_reserve(&table->waiting, table->waiting.count + 1 + count)) {
        fail(writer, error_no_memory());
        return;
    }
    uint64_t *row = table->waiting.items + table->waiting.count;
    uint64_t nulls = 0;
    for (size_t i = 0; i < count; i++) {
        nulls |= (uint64_t)!values[i].is_integer << i;
        row[1 + i] = values[i].integer;
    }
    row[0] = nulls;
    table->waiting.count += 1 + count;
    if (table->waiting.count >= BATCH_WORDS && begin_batch(writer, which))
        job_start(&writer->job, insert_batch, writer);
}

void index_writer_settle(struct index_writer *writer)
{
    for (size_t i = 0; i < INDEX_TABLE_COUNT; i++) {
        if (begin_batch(writer, (enum index_table)i))
            insert_batch(writer);
    }
    end_batch(writer);
}

void index_writer_execute(struct index_writer *writer, const char *sql)
{
    index_writer_settle(writer);
    execute(writer, sql);
}

const char *index_writer_temporary_path(const struct index_writer *writer)
{
    return writer->file.temporary;
}

struct error *index_writer_check(struct index_writer *writer)
{
    if (writer->has_failed && !writer->failure)
        return error_new("cannot write %s", writer->name);
    return TAKE(writer->failure);
}

static struct error *copy_from_memory(struct index_writer *writer)
{
    sqlite3_int64 size;
    unsigned char *bytes = sqlite3_serialize(writer->database, "main", &size, 0);
    if (!bytes)
        return error_no_memory();
    struct error *error = file_write_all(writer->file.fd, writer->name, bytes, (size_t)size);
    sqlite3_free(bytes);
    return error;
}

struct error *index_writer_commit(struct index_writer *writer)
{
    index_writer_execute(writer, "COMMIT");
    struct error *error = index_writer_check(writer);
    if (!error && !writer->file.temporary)
        error = copy_from_memory(writer);
    close_database(writer);
    return error ? error : pending_file_commit(&writer->file);
}
