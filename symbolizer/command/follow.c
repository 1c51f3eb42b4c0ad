/* A growing recording, as a series of small indexes. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "formats/base/file.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/report.h"
#include "symbolizer/command/streams.h"
#include "symbolizer/index/indexer.h"
#include "symbolizer/index/living_tasks.h"
#include "symbolizer/system.h"

enum {
    RECHECK_MS = 50,
};

struct follower {
    struct recording recording;
    struct resolver *resolver;
    const char *folder;
    bool is_pipe;
    bool is_over;
    bool is_unheard; /* Standard output has closed. */

    struct indexer *piece; /* Null until there is something new. */
    struct buffer piece_path;
    uint64_t piece_count;
    size_t warnings_given;
    uint64_t trimmed_epoch;
    struct living_tasks living;
};

static struct error *begin_piece(struct follower *follower)
{
    if (follower->piece)
        return NULL;
    buffer_clear(&follower->piece_path);
    buffer_printf(&follower->piece_path, "%s/%06" PRIu64 ".symraw", follower->folder,
                  ++follower->piece_count);
    const char *path = buffer_string(&follower->piece_path);
    if (follower->piece_path.failed)
        return error_no_memory();
    struct error *error = indexer_create(&follower->recording, path, &follower->piece);
    return error ? error
                 : living_tasks_resume(&follower->living, &follower->recording, follower->piece);
}

static struct error *add_tasks(struct follower *follower)
{
    const Raw__TaskChanges *list = follower->recording.tasks;
    struct error *error = begin_piece(follower);
    if (!error)
        error = living_tasks_note(&follower->living, &follower->recording);
    return error ? error : indexer_add_tasks(follower->piece, list->changes, list->n_changes);
}

static struct error *announce_piece(struct follower *follower)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s\n", buffer_string(&follower->piece_path));
    struct error *error = output_flush(&line);
    if (error)
        (void)remove(buffer_string(&follower->piece_path));
    if (error && error->system_error == EPIPE) {
        follower->is_unheard = true;
        error_free(TAKE(error));
    }
    return error;
}

static struct error *end_piece(struct follower *follower)
{
    struct recording *recording = &follower->recording;
    if (!follower->piece)
        return NULL;
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    struct error *error =
        indexer_finish(follower->piece, follower->resolver, follower->warnings_given, &coverage);
    indexer_destroy(TAKE(follower->piece));
    if (error)
        return error;
    follower->warnings_given = interner_count(&recording->warnings);
    report_modules(&coverage);
    resolver_trim(follower->resolver);
    if (follower->trimmed_epoch != recording->epoch_serial)
        recording_forget_old_tasks(recording);
    follower->trimmed_epoch = recording->epoch_serial;
    return announce_piece(follower);
}

static enum system_wake wait_for_input(struct follower *follower, int timeout_ms)
{
    enum system_wake wake =
        system_wait(follower->is_pipe ? follower->recording.chunks.fd : -1, timeout_ms);
    follower->is_unheard |= wake == SYSTEM_OUTPUT_CLOSED;
    return wake;
}

static struct error *catch_up(struct follower *follower)
{
    struct error *error = end_piece(follower);
    if (!error)
        wait_for_input(follower, RECHECK_MS);
    return error;
}

static struct error *advance(struct follower *follower)
{
    struct recording *recording = &follower->recording;
    if (follower->is_pipe && !chunk_reader_has_chunk(&recording->chunks) &&
        wait_for_input(follower, 0) != SYSTEM_INPUT_READY)
        return follower->is_unheard ? NULL : catch_up(follower);

    enum recording_step step;
    struct error *error = recording_step(recording, &step);
    if (error)
        return error;
    follower->is_over = recording->footer || (step == RECORDING_AT_END && follower->is_pipe);
    if (step == RECORDING_SAMPLES) {
        error = begin_piece(follower);
        return error ? error : indexer_add_samples(follower->piece);
    }
    if (step == RECORDING_TASKS)
        return add_tasks(follower);
    if (step != RECORDING_AT_END || follower->is_over)
        return NULL;
    uint64_t size;
    if (system_file_size(recording->chunks.fd, &size) && size < recording->bytes_read)
        return error_new("%s shrank while it was being read", recording->chunks.name);
    return catch_up(follower);
}

static struct error *follow(struct follower *follower)
{
    struct error *error = NULL;
    while (!error && !follower->is_over && !follower->is_unheard)
        error = advance(follower);
    if (error || follower->is_unheard)
        return error;
    error = recording_conclude(&follower->recording);
    /* The last piece carries the end, even without samples. */
    if (!error)
        error = begin_piece(follower);
    return error ? error : end_piece(follower);
}

struct error *run_follow(const struct options *options, struct resolver *resolver)
{
    if (!system_is_directory(options->target))
        return error_new("cannot write into %s: it is not a folder", options->target);
    AUTO_CLOSE int fd = -1;
    struct error *error = file_open_input(options->raw, &fd);
    if (error)
        return error;
    uint64_t size;
    struct follower follower = {
        .resolver = resolver, .folder = options->target, .is_pipe = !system_file_size(fd, &size)};
    recording_init(&follower.recording, fd, input_name(options->raw));
    resolver->keeps_loaded = true;
    error = follow(&follower);
    indexer_destroy(follower.piece);
    living_tasks_deinit(&follower.living);
    buffer_deinit(&follower.piece_path);
    recording_deinit(&follower.recording);
    return error;
}
