#include "recorder/writer/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/buffer.h"
#include "formats/base/file.h"
#include "formats/base/folder.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool disk_is_stream(const char *path)
{
    /* These may lead to a regular file, but it is one that the caller has opened for us. */
    if (strcmp(path, "-") == 0 || starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
        starts_with(path, "/proc/self/fd/"))
        return true;
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Follows links, so that a link stays one. Owned. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : strdup(path);
}

struct error *disk_check_recording(const char *path)
{
    if (strcmp(path, "-") == 0)
        return isatty(STDOUT_FILENO) ? error_new("will not write a recording to a terminal") : NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_errno(EISDIR, "cannot write %s", path);
    if (exists ? access(path, W_OK) < 0 : errno != ENOENT || !*path)
        return error_errno(errno, "cannot write %s", path);
    if (exists && (disk_is_stream(path) || status.st_size == 0))
        return NULL;

    AUTO_FREE char *folder = resolve(path);
    if (!folder)
        return error_no_memory();
    folder[path_folder_length(folder)] = '\0';
    if (access(*folder ? folder : ".", W_OK | X_OK) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}

static struct error *create_file(const char *path, const char *resolved, int *fd_ret)
{
    struct stat status;
    bool exists = lstat(resolved, &status) == 0;
    /* An empty file of ours, as from mktemp, is meant to be filled. */
    bool is_placeholder =
        exists && (S_ISLNK(status.st_mode) || (status.st_size == 0 && status.st_uid == geteuid()));
    if (exists && !is_placeholder) {
        AUTO_BUFFER struct buffer old = {0};
        buffer_printf(&old, "%s.old", resolved);
        if (rename(resolved, buffer_string(&old)) < 0)
            return error_errno(errno, "cannot move %s to %s", path, buffer_string(&old));
    }
    *fd_ret = open(resolved, O_WRONLY | O_CREAT | O_CLOEXEC | (is_placeholder ? 0 : O_EXCL), 0600);
    if (*fd_ret < 0)
        return error_errno(errno, "cannot write %s", path);
    /* Some file systems have neither modes nor locks, and can hold a recording all the same. */
    fchmod(*fd_ret, 0600);
    flock(*fd_ret, LOCK_EX | LOCK_NB);
    return NULL;
}

struct error *disk_create_recording(const char *path, int *fd_ret)
{
    if (disk_is_stream(path)) {
        *fd_ret = strcmp(path, "-") == 0
                      ? STDOUT_FILENO
                      : TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY));
        return *fd_ret < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
    }
    AUTO_FREE char *resolved = resolve(path);
    return resolved ? create_file(path, resolved, fd_ret) : error_no_memory();
}

bool disk_is_being_recorded(const char *path)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    error_free(file_open_regular(path, &fd, &size));
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

struct error *disk_close(int *fd, const char *path)
{
    int closing = *fd;
    *fd = -1;
    if (closing > STDERR_FILENO && close(closing) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}

struct error *disk_rename(const char *from, const char *to)
{
    return rename(from, to) < 0 ? error_errno(errno, "cannot move %s to %s", from, to) : NULL;
}

struct error *disk_remove(const char *path)
{
    if (unlink(path) < 0 && errno != ENOENT)
        return error_errno(errno, "cannot remove %s", path);
    return NULL;
}

struct error *disk_make_folder(const char *path)
{
    AUTO_BUFFER struct buffer copy = {0};
    buffer_printf(&copy, "%s/", path);
    const char *whole = buffer_string(&copy);
    for (size_t i = 1; i < copy.size && !copy.failed; i++) {
        if (whole[i] != '/')
            continue;
        copy.data[i] = '\0';
        if (mkdir(whole, 0777) < 0 && errno != EEXIST)
            return error_errno(errno, "cannot create %s", whole);
        copy.data[i] = '/';
    }
    return access(whole, W_OK | X_OK) < 0 ? error_errno(errno, "cannot write in %s", path) : NULL;
}
