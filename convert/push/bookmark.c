/*
 * The file's first line has the number, whether it is finished, the total, the part, and the id.
 * The second, which release 0.1.0 did not write, has the start time.
 */
#include "convert/push/bookmark.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/text.h"

enum {
    LONGEST_LINE = 256
};

static bool parse(struct bookmark *bookmark, char *line)
{
    uint64_t fields[4];
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        fields[i] = strtoull(line, &line, 10);
        if (*line++ != ' ')
            return false;
    }
    char *end = strchr(line, '\n');
    if (!end)
        return false;
    *end = '\0';
    bookmark_begin(bookmark, fields[0], line, strtoll(end + 1, NULL, 10));
    bookmark->is_finished = fields[1];
    bookmark->position = (struct upload_position){fields[2], fields[3]};
    return true;
}

/* The bookmark itself is replaced at each change, so it cannot carry the lock. */
static struct error *lock(struct bookmark *bookmark, const char *pattern)
{
    AUTO_FREE char *path = text_format("%s.lock", bookmark->path);
    struct error *error = path ? file_lock(path, &bookmark->lock_fd) : error_no_memory();
    if (!error || error->system_error != EAGAIN)
        return error;
    error_free(error);
    return error_new("another conv is already sending %s to this server and service", pattern);
}

struct error *bookmark_init(struct bookmark *bookmark, const char *pattern, const char *server,
                            const char *service)
{
    uLong key = crc32(0, (const Bytef *)server, (uInt)strlen(server) + 1);
    key = crc32(key, (const Bytef *)service, (uInt)strlen(service));
    *bookmark = (struct bookmark){.path = text_format("%s.%08lx.pushed", pattern, key)};
    if (!bookmark->path)
        return error_no_memory();
    if (!folder_of_is_writable(bookmark->path))
        return error_new("cannot keep track of what was sent in %s: its folder is missing or "
                         "cannot be written",
                         bookmark->path);
    struct error *error = lock(bookmark, pattern);
    if (error || !path_exists(bookmark->path))
        return error;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    char line[LONGEST_LINE + 1] = "";
    error = file_open_regular(bookmark->path, &fd, &size);
    if (!error &&
        !(size <= LONGEST_LINE && file_read_at(fd, 0, line, size) && parse(bookmark, line)))
        error = error_new("%s is damaged: remove it to send every file again", bookmark->path);
    return error;
}

void bookmark_deinit(struct bookmark *bookmark)
{
    file_close(&bookmark->lock_fd);
    free(TAKE(bookmark->path));
}

void bookmark_begin(struct bookmark *bookmark, uint64_t number, const char *recording_id,
                    int64_t start_unix_ns)
{
    bookmark->number = number;
    bookmark->is_finished = false;
    bookmark->position = (struct upload_position){0};
    if (start_unix_ns)
        bookmark->start_unix_ns = start_unix_ns;
    snprintf(bookmark->recording_id, sizeof(bookmark->recording_id), "%s", recording_id);
}

bool bookmark_has_reached(const struct bookmark *bookmark, uint64_t number,
                          const struct identity *file)
{
    if (number == bookmark->number && *bookmark->recording_id)
        return strncmp(bookmark->recording_id, file->recording_id,
                       sizeof(bookmark->recording_id) - 1) == 0;
    return file->start_unix_ns <= bookmark->start_unix_ns;
}

struct error *bookmark_save(const struct bookmark *bookmark, struct janitor *janitor)
{
    char line[LONGEST_LINE];
    int size =
        snprintf(line, sizeof(line), "%" PRIu64 " %d %" PRIu64 " %" PRIu64 " %s\n%" PRId64 "\n",
                 bookmark->number, bookmark->is_finished, bookmark->position.total,
                 bookmark->position.part, bookmark->recording_id, bookmark->start_unix_ns);
    CLEANUP(pending_file_deinit) struct pending_file file;
    struct error *error = pending_file_init(&file, bookmark->path, false);
    janitor_watch_file(janitor, file.temporary);
    if (!error)
        error = file_write_all(file.fd, bookmark->path, line, (size_t)size);
    if (!error)
        error = file_sync(file.fd, bookmark->path);
    janitor_watch_file(janitor, NULL);
    return error ? error : pending_file_commit(&file);
}
