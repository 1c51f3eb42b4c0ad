#include "convert/destination.h"

#include "formats/base/terminal.h"
#include "formats/base/user.h"
#include "formats/raw/overwrite.h"

/* A report shows source text and gets passed around, so root's rights must have no part in it. */
static struct error *leave_root_for_report(const struct options *options)
{
    if (strcmp(options->format->name, "html") != 0)
        return NULL;
    AUTO_FREE char *symb = NULL;
    struct error *error = process_sibling_path("symb", &symb);
    return error || !user_invoker_can_run(symb) ? error : user_act_as_invoker();
}

struct error *destination_init(struct destination *destination, struct session *session,
                               const char *path)
{
    *destination = (struct destination){.janitor = session->janitor};
    struct error *error = overwrite_check(path, CONTENT_OTHER);
    if (!error)
        error = pending_file_init(&destination->file, path, false);
    if (error)
        return error;
    janitor_watch_file(destination->janitor, destination->file.temporary);
    struct sink *sink = &destination->sink;
    sink->fd = destination->file.fd;
    sink->name = destination->file.path;
    sink->has_colour = terminal_wants_colour(sink->fd);
    destination_measure(destination);
    const struct options *options = session->options;
    sink->order = options->order;
    sink->limit = options->limit;
    sink->command = (const char *)options->again.data;
    if (!options->format->suffix && !options->follow && sink->fd == 1)
        pager_hold_back(&destination->pager, sink);
    return leave_root_for_report(session->options);
}

/* It is made anew, since another user may have opened it already. */
struct error *destination_make_private(struct destination *destination)
{
    struct pending_file *file = &destination->file;
    if (!file->temporary)
        return NULL;
    AUTO_FREE char *path = strdup(file->path);
    if (!path)
        return error_no_memory();
    bool was_invoker = user_act_as_root();
    janitor_watch_file(destination->janitor, NULL);
    pending_file_deinit(file);
    struct error *error = pending_file_init(file, path, true);
    janitor_watch_file(destination->janitor, file->temporary);
    destination->sink.fd = file->fd;
    destination->sink.name = file->path;
    return error || !was_invoker ? error : user_act_as_invoker();
}

void destination_measure(struct destination *destination)
{
    struct sink *sink = &destination->sink;
    if (!terminal_size(sink->fd, &sink->columns, &sink->rows))
        sink->columns = sink->rows = 0;
}

void destination_deinit(struct destination *destination)
{
    if (destination->janitor)
        janitor_watch_file(destination->janitor, NULL);
    pager_deinit(&destination->pager);
    buffer_deinit(&destination->sink.out);
    error_free(TAKE(destination->sink.error));
    bool was_invoker = user_act_as_root();
    pending_file_deinit(&destination->file);
    if (was_invoker)
        user_stay_invoker();
}

struct error *destination_commit(struct destination *destination)
{
    struct error *error = sink_finish(&destination->sink);
    if (!error)
        error = pager_show(&destination->pager, destination->janitor, destination->sink.size);
    janitor_watch_file(destination->janitor, NULL);
    bool was_invoker = user_act_as_root();
    /* A recording or an index may have taken the name since the work began. */
    if (!error && destination->file.temporary)
        error = overwrite_check(destination->file.path, CONTENT_OTHER);
    if (!error)
        error = pending_file_commit(&destination->file);
    if (was_invoker)
        error_free(user_act_as_invoker());
    return error;
}
