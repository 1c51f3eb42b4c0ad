#include "convert/push/push.h"

#include <errno.h>
#include <inttypes.h>

#include "convert/explain.h"
#include "convert/identity.h"
#include "convert/push/bookmark.h"
#include "formats/base/duration.h"
#include "formats/base/folder.h"
#include "formats/base/message.h"
#include "formats/raw/series.h"

#define RECHECK_NS (250 * NS_PER_MS)

struct pusher {
    struct session *session;
    struct http *http;
    struct bookmark bookmark; /* Has a path only when following. */
    char *index_path;         /* Likewise. */
    uint64_t selected_count;
    uint64_t refusal_count;
    struct error *no_match; /* Why the latest recording had nothing to select. */
};

static void pusher_deinit(struct pusher *pusher)
{
    http_destroy(pusher->http);
    bookmark_deinit(&pusher->bookmark);
    free(pusher->index_path);
    error_free(pusher->no_match);
}

static struct error *send_profile(struct pusher *pusher, const struct profile *profile,
                                  const char *name)
{
    const struct options *options = pusher->session->options;
    struct upload_position *position = &pusher->bookmark.position;
    uint64_t refusals_before = pusher->refusal_count;
    while (position->total < profile_total_count(profile)) {
        struct error *refusal;
        struct error *error = upload_part(pusher->http, options, profile, position, &refusal);
        if (error)
            return error_wrap(error, "cannot send %s", name);
        if (refusal) {
            message_report(TOOL, error_wrap(refusal, "%s was refused", name));
            pusher->refusal_count++;
        }
        if (options->follow && (error = bookmark_save(&pusher->bookmark, pusher->session->janitor)))
            return error;
    }
    if (!options->quiet && position->part && pusher->refusal_count == refusals_before)
        message_print(TOOL, "sent %s in %" PRIu64 " part%s", name, position->part,
                      position->part == 1 ? "" : "s");
    return NULL;
}

static struct error *send_index(struct pusher *pusher, const char *path, const char *name,
                                const int64_t *start_unix_ns)
{
    AUTO_LOADER struct loader loader;
    struct session *session = pusher->session;
    struct error *error =
        loader_init(&loader, session->options, &session->survey, &session->progress);
    if (!error)
        error = input_load_index(path, name, start_unix_ns, false, &loader);
    if (error)
        return error;
    pusher->selected_count += loader.census.selected_count;
    error_free(pusher->no_match);
    pusher->no_match = explain_selection(&loader);
    return send_profile(pusher, &loader.profile, name);
}

struct error *push_inputs(struct session *session, input_vector *inputs)
{
    CLEANUP(pusher_deinit) struct pusher pusher = {.session = session};
    struct error *error = upload_connect(session->options, &pusher.http);
    if (!error)
        error = inputs_resolve(inputs, session);
    for (size_t i = 0; !error && i < inputs->count; i++) {
        const struct input *input = &inputs->items[i];
        pusher.bookmark.position = (struct upload_position){0};
        if (!input->is_repeat)
            error =
                send_index(&pusher, input->index_path, input->name, &inputs->items->start_unix_ns);
    }
    if (!error && pusher.refusal_count)
        return error_new("not everything was sent");
    if (!error && !pusher.selected_count)
        return pusher.no_match ? TAKE(pusher.no_match) : error_new("there are no samples to send");
    return error;
}

/* Gives a null id, after a warning, for a file that no later attempt could send. */
static struct error *identify(const char *path, struct identity *identity_ret)
{
    struct error *error = identity_read(path, path, identity_ret);
    if (error && error->system_error && error->system_error != ENOENT)
        return error;
    if (!error && identity_ret->recording_id && *identity_ret->recording_id)
        return NULL;
    identity_deinit(identity_ret);
    message_report(TOOL, error_wrap(error ? error : error_new("%s has no header", path),
                                    "warning: skipping a file"));
    return NULL;
}

static struct error *send_file(struct pusher *pusher, const char *path, uint64_t number)
{
    struct bookmark *bookmark = &pusher->bookmark;
    if (bookmark->number && number > bookmark->number + 1)
        message_print(TOOL, "warning: %" PRIu64 " files before %s were deleted unsent",
                      number - bookmark->number - 1, path);
    AUTO_IDENTITY struct identity identity;
    struct error *error = identify(path, &identity);
    if (error)
        return error;
    const char *id = identity.recording_id;
    if (number != bookmark->number)
        bookmark_begin(bookmark, number, id ? id : "", identity.start_unix_ns);
    error = id ? session_make_index(pusher->session, path, pusher->index_path) : NULL;
    if (error && !path_exists(path))
        message_report(TOOL, error_wrap(TAKE(error), "warning: skipping a file"));
    else if (id && !error)
        error = send_index(pusher, pusher->index_path, path, NULL);
    /* Once anything has matched, a file without a match is nothing odd. */
    if (!pusher->selected_count && pusher->no_match)
        message_report(TOOL,
                       error_wrap(TAKE(pusher->no_match), "warning: nothing of %s was sent", path));
    bookmark->is_finished = true;
    return error ? error : bookmark_save(bookmark, pusher->session->janitor);
}

/* A recorder counts on from the highest file that it finds, so numbers recur after a deletion. */
static void rewind_to_new_files(struct bookmark *bookmark, const char *pattern,
                                const series_files *files)
{
    AUTO_BUFFER struct buffer path = {0};
    for (size_t i = files->count; i-- > 0;) {
        struct series_file file = files->items[i];
        if (file.is_unfinished || file.number > bookmark->number)
            continue;
        AUTO_IDENTITY struct identity identity;
        error_free(identity_read(series_path(&path, pattern, file), "", &identity));
        if (!identity.start_unix_ns)
            continue;
        if (bookmark_has_reached(bookmark, file.number, &identity)) {
            bookmark->start_unix_ns = MAX_OF(bookmark->start_unix_ns, identity.start_unix_ns);
            return;
        }
        bookmark_begin(bookmark, file.number - (file.number > 0), "", 0);
        bookmark->is_finished = true;
    }
}

static struct error *send_new_files(struct pusher *pusher, const char *pattern)
{
    struct bookmark *bookmark = &pusher->bookmark;
    AUTO_VECTOR series_files files = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = series_list(pattern, &files);
    if (error)
        return error;
    if (!files.count && path_exists(pattern))
        return error_new("%s does not rotate: record with --rotate TIME, or leave out --follow",
                         pattern);
    rewind_to_new_files(bookmark, pattern, &files);
    for (size_t i = 0; !error && i < files.count; i++) {
        struct series_file file = files.items[i];
        if (!file.is_unfinished && file.number >= bookmark->number + bookmark->is_finished)
            error = send_file(pusher, series_path(&path, pattern, file), file.number);
    }
    return error;
}

struct error *push_series(struct session *session, const char *pattern)
{
    if (strcmp(pattern, "-") == 0)
        return error_new("--push --follow takes the name that was given to rec --rotate, not -");
    CLEANUP(pusher_deinit) struct pusher pusher = {.session = session};
    const struct options *options = session->options;
    struct error *error = upload_connect(options, &pusher.http);
    if (!error)
        error = bookmark_init(&pusher.bookmark, pattern, http_name(pusher.http), options->service);
    if (!error)
        error = session_scratch_path(session, &pusher.index_path);
    if (!error && !options->quiet)
        message_print(TOOL, "sending the files of %s to %s as they are finished", pattern,
                      http_name(pusher.http));
    while (!error && !(error = send_new_files(&pusher, pattern)))
        process_sleep(RECHECK_NS);
    return error;
}
