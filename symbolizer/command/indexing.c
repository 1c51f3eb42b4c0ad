/* The resolver forks, so it runs between the two steps that have threads, and needs no lock. */
#include "symbolizer/command/indexing.h"

#include "formats/base/file.h"
#include "formats/base/job.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/system.h"

struct batch {
    struct indexing *indexings;
    const struct search_paths *paths;
    struct progress progress; /* Never changes unless it is shown. */
};

void indexing_deinit(struct indexing *indexing)
{
    indexer_destroy(TAKE(indexing->indexer));
    recording_deinit(&indexing->recording);
    coverage_deinit(&indexing->coverage);
    error_free(TAKE(indexing->error));
}

static struct error *read_samples(struct recording *recording, struct indexer *indexer,
                                  struct progress *progress)
{
    uint64_t total = 0;
    system_file_size(recording->chunks.fd, &total);
    for (enum recording_step step = RECORDING_DECLARED; step != RECORDING_AT_END;) {
        struct error *error = recording_step(recording, &step);
        if (!error)
            error = indexer_add_step(indexer, step);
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

static struct error *read_file(struct indexing *indexing, struct progress *progress)
{
    AUTO_CLOSE int fd = -1;
    struct error *error = file_open_input(indexing->raw, &fd);
    if (error)
        return error;
    if (strcmp(indexing->raw, "-") != 0 && file_is_same(indexing->raw, indexing->index))
        return error_new("will not write the index over its own recording, %s", indexing->raw);
    recording_init(&indexing->recording, fd, input_name(indexing->raw));
    error = indexer_create(&indexing->recording, indexing->index, &indexing->indexer);
    if (error)
        return error;
    system_remove_if_killed(indexer_temporary_path(indexing->indexer));
    error = read_samples(&indexing->recording, indexing->indexer, progress);
    return error ? error : indexer_end_samples(indexing->indexer, 0);
}

static void read_one(void *context, size_t item)
{
    struct batch *batch = context;
    struct indexing *indexing = &batch->indexings[item];
    if (!indexing->error)
        indexing->error = read_file(indexing, &batch->progress);
    if (indexing->error)
        indexer_destroy(TAKE(indexing->indexer));
}

static void write_one(void *context, size_t item)
{
    const struct batch *batch = context;
    struct indexing *indexing = &batch->indexings[item];
    if (!indexing->error)
        indexing->error = indexer_commit(indexing->indexer, batch->paths, &indexing->coverage);
    indexer_destroy(TAKE(indexing->indexer));
}

static void show_resolving(void *progress, size_t done, size_t total)
{
    progress_show(progress, "resolving modules, %zu of %zu done", done, total);
}

static void resolve_all(struct batch *batch, size_t count, struct resolver *resolver)
{
    struct indexing *end = batch->indexings + count;
    for (struct indexing *each = batch->indexings; each < end; each++) {
        if (!each->error)
            each->error = indexer_want_code(each->indexer, resolver, &each->coverage);
    }
    resolver->watcher = (struct worker_watcher){show_resolving, &batch->progress};
    struct error *error = resolver_run(resolver);
    resolver->watcher = (struct worker_watcher){0};
    for (struct indexing *each = batch->indexings; error && each < end; each++) {
        if (!each->error)
            each->error = error_new("%s", error->message);
    }
    error_free(error);
}

void indexing_run(struct indexing *indexings, size_t count, struct resolver *resolver,
                  bool is_quiet)
{
    struct batch batch = {.indexings = indexings, .paths = resolver->paths};
    progress_init(&batch.progress, TOOL, !is_quiet && count == 1);
    job_for_each(count, resolver->jobs, read_one, &batch);
    resolve_all(&batch, count, resolver);
    job_for_each(count, resolver->jobs, write_one, &batch);
    system_forget_removals();
    progress_clear(&batch.progress);
}
