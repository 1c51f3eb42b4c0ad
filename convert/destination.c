#include "convert/destination.h"

#include "formats/base/terminal.h"

struct error *destination_init(struct destination *destination, struct session *session,
                               const char *path)
{
    *destination = (struct destination){.janitor = session->janitor};
    struct error *error = pending_file_init(&destination->file, path, false);
    if (error)
        return error;
    janitor_watch_file(destination->janitor, destination->file.temporary);
    struct sink *sink = &destination->sink;
    sink->fd = destination->file.fd;
    sink->name = destination->file.path;
    sink->has_colour = terminal_wants_colour(sink->fd);
    destination_measure(destination);
    return NULL;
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
    buffer_deinit(&destination->sink.out);
    error_free(TAKE(destination->sink.error));
    pending_file_deinit(&destination->file);
}

struct error *destination_commit(struct destination *destination)
{
    struct error *error = sink_finish(&destination->sink);
    janitor_watch_file(destination->janitor, NULL);
    return error ? error : pending_file_commit(&destination->file);
}
