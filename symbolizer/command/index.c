/* Whole recordings: one from the command line, or many from requests. */
#include "formats/base/text.h"
#include "symbolizer/command/indexing.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/report.h"
#include "symbolizer/command/streams.h"
#include "symbolizer/system.h"

enum {
    /* Enough that the threads end at about the same time. */
    REQUESTS_PER_JOB = 8,
    MOST_REQUESTS = 128,
    /* It keeps three open and reads others, and the workers need some too. */
    FILES_PER_REQUEST = 16,
};

struct server {
    const struct options *options;
    struct resolver *resolver;
    bool has_spoken;       /* All the requests together get at most one line on standard error. */
    VECTOR(char *) fields; /* Of the requests that wait: a raw file, its index, and so on. */
};

static void put_default_index(struct buffer *out, const char *raw)
{
    const char *path = strcmp(raw, "-") == 0 ? "run.raw" : raw;
    size_t length = strlen(path);
    size_t suffix = strlen(".raw");
    bool has_suffix = length > suffix && strcmp(path + length - suffix, ".raw") == 0;
    buffer_put(out, path, has_suffix ? length - suffix : length);
    buffer_put_string(out, ".symraw");
}

struct error *run_index(const struct options *options, struct resolver *resolver)
{
    AUTO_BUFFER struct buffer path = {0};
    if (options->index)
        buffer_put_string(&path, options->index);
    else
        put_default_index(&path, options->raw);
    const char *index = buffer_string(&path);
    if (path.failed)
        return error_no_memory();
    CLEANUP(indexing_deinit) struct indexing indexing = {.raw = options->raw, .index = index};
    indexing_run(&indexing, 1, resolver, options->is_quiet);
    if (indexing.error)
        return TAKE(indexing.error);
    report_recording(&indexing.recording, 0);
    report_modules(&indexing.coverage);
    if (!options->is_quiet)
        report_coverage(&indexing.coverage, index);
    return NULL;
}

static void server_deinit(struct server *server)
{
    vector_for_each (field, &server->fields)
        free(*field);
    vector_deinit(&server->fields);
}

/* A recording's own warnings are left to whoever reads the index. */
static void put_answer(struct server *server, struct indexing *indexing, struct buffer *lines)
{
    const struct error *error = indexing->error;
    buffer_put_string(lines, error ? "error " : "ok");
    if (error)
        text_put_printable(lines, error->message, strlen(error->message));
    else if (!server->has_spoken)
        server->has_spoken = report_briefly(&indexing->coverage, server->options->is_quiet);
    buffer_put_u8(lines, '\n');
}

/* Answers the requests that are whole. */
static struct error *answer(struct server *server)
{
    size_t count = server->fields.count / 2;
    if (count == 0)
        return NULL;
    AUTO_FREE struct indexing *indexings = calloc(count, sizeof(*indexings));
    if (!indexings)
        return error_no_memory();
    char **fields = server->fields.items;
    for (size_t i = 0; i < count; i++) {
        indexings[i].raw = fields[2 * i];
        indexings[i].index = fields[2 * i + 1];
        if (strcmp(indexings[i].raw, "-") == 0 || strcmp(indexings[i].index, "-") == 0)
            indexings[i].error = error_new("a request must name files, not -");
    }
    indexing_run(indexings, count, server->resolver, server->options->is_quiet);
    AUTO_BUFFER struct buffer lines = {0};
    for (size_t i = 0; i < count; i++) {
        put_answer(server, &indexings[i], &lines);
        indexing_deinit(&indexings[i]);
        free(fields[2 * i]);
        free(fields[2 * i + 1]);
    }
    fields[0] = fields[server->fields.count - 1];
    server->fields.count %= 2;
    resolver_trim(server->resolver);
    return output_flush(&lines);
}

static size_t requests_at_once(unsigned jobs)
{
    uint64_t most = MIN_OF(system_open_file_limit() / FILES_PER_REQUEST, MOST_REQUESTS);
    return jobs > 1 && most > 1 ? (size_t)MIN_OF((uint64_t)jobs * REQUESTS_PER_JOB, most) : 1;
}

struct error *run_serve(const struct options *options, struct resolver *resolver)
{
    CLEANUP(record_reader_deinit) struct record_reader requests = {.terminator = '\0'};
    CLEANUP(server_deinit) struct server server = {.options = options, .resolver = resolver};
    size_t most = requests_at_once(options->jobs);
    struct error *error = NULL;
    resolver->keeps_loaded = true;
    while (!error && !requests.is_at_end) {
        const char *field = record_reader_take(&requests);
        if (field && (!vector_append(&server.fields, NULL) ||
                      !(server.fields.items[server.fields.count - 1] = strdup(field))))
            return error_no_memory();
        if (!field || server.fields.count == 2 * most)
            error = answer(&server);
        if (!error && !field)
            error = record_reader_read(&requests);
    }
    if (!error && (server.fields.count || record_reader_rest(&requests)[0]))
        return error_new("standard input ends inside a request");
    return error;
}
