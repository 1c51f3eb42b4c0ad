/* Whole recordings: one from the command line, or many from requests. */
#include "formats/base/file.h"
#include "formats/base/progress.h"
#include "formats/base/text.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/report.h"
#include "symbolizer/command/streams.h"
#include "symbolizer/index/indexer.h"
#include "symbolizer/system.h"

static struct error *read_samples(struct recording *recording, struct indexer *indexer,
                                  struct progress *progress)
{
    uint64_t total = 0;
    system_file_size(recording->chunks.fd, &total);
    for (enum recording_step step = RECORDING_DECLARED; step != RECORDING_AT_END;) {
        struct error *error = recording_step(recording, &step);
        if (!error && step == RECORDING_SAMPLES)
            error = indexer_add_samples(indexer);
        else if (!error && step == RECORDING_TASKS)
            error =
                indexer_add_tasks(indexer, recording->tasks->changes, recording->tasks->n_changes);
        if (error)
            return error;
        if (total)
            progress_show(progress, "reading samples, %.0f %%",
                          100.0 * (double)recording->bytes_read / (double)total);
        else
            progress_show(progress, "reading samples, %.1f MB",
                          (double)recording->bytes_read / 1e6);
    }
    return recording_conclude(recording);
}

static void show_resolving(void *progress, size_t done, size_t total)
{
    progress_show(progress, "resolving modules, %zu of %zu done", done, total);
}

static struct error *write_index(struct recording *recording, const char *path,
                                 struct resolver *resolver, bool is_quiet,
                                 struct coverage *coverage_ret)
{
    CLEANUP(progress_clear) struct progress progress;
    progress_init(&progress, TOOL, !is_quiet);
    struct indexer *indexer = NULL;
    struct error *error = indexer_create(recording, path, &indexer);
    if (!error)
        error = read_samples(recording, indexer, &progress);
    resolver->watcher = (struct worker_watcher){show_resolving, &progress};
    if (!error)
        error = indexer_finish(indexer, resolver, 0, coverage_ret);
    resolver->watcher = (struct worker_watcher){0};
    indexer_destroy(indexer);
    return error;
}

/*
 * `has_spoken` is null unless a request is served. Then the recording's own warnings are left to
 * whoever reads the index, and all the requests together get at most one line.
 */
static struct error *index_file(const char *raw, const char *index, struct resolver *resolver,
                                bool is_quiet, bool *has_spoken)
{
    AUTO_CLOSE int fd = -1;
    struct error *error = file_open_input(raw, &fd);
    if (error)
        return error;
    if (strcmp(raw, "-") != 0 && file_is_same(raw, index))
        return error_new("will not write the index over its own recording, %s", raw);
    CLEANUP(recording_deinit) struct recording recording;
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    recording_init(&recording, fd, input_name(raw));
    error = write_index(&recording, index, resolver, is_quiet, &coverage);
    if (error)
        return error;
    if (has_spoken) {
        *has_spoken = *has_spoken || report_briefly(&coverage, is_quiet);
        return NULL;
    }
    report_recording(&recording, 0);
    report_modules(&coverage);
    if (!is_quiet)
        report_coverage(&coverage, index);
    return NULL;
}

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
    return index_file(options->raw, index, resolver, options->is_quiet, NULL);
}

static struct error *answer(const char *raw, const char *index, struct resolver *resolver,
                            bool is_quiet, bool *has_spoken)
{
    bool names_stream = strcmp(raw, "-") == 0 || strcmp(index, "-") == 0;
    struct error *error = names_stream ? error_new("a request must name files, not -")
                                       : index_file(raw, index, resolver, is_quiet, has_spoken);
    resolver_trim(resolver);
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_string(&line, error ? "error " : "ok");
    if (error)
        text_put_printable(&line, error->message, strlen(error->message));
    buffer_put_u8(&line, '\n');
    error_free(error);
    return output_flush(&line);
}

struct error *run_serve(const struct options *options, struct resolver *resolver)
{
    CLEANUP(record_reader_deinit) struct record_reader requests = {.terminator = '\0'};
    AUTO_FREE char *raw = NULL;
    struct error *error = NULL;
    bool has_spoken = false;
    resolver->keeps_loaded = true;
    while (!error && !requests.is_at_end) {
        const char *field = record_reader_take(&requests);
        if (!field) {
            error = record_reader_read(&requests);
        } else if (raw) {
            error = answer(raw, field, resolver, options->is_quiet, &has_spoken);
            free(TAKE(raw));
        } else if (!(raw = strdup(field))) {
            error = error_no_memory();
        }
    }
    if (!error && (raw || record_reader_rest(&requests)[0]))
        return error_new("standard input ends inside a request");
    return error;
}
