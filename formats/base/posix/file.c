#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/folder.h"
#include "formats/base/posix/account.h"
#include "formats/base/posix/place.h"
#include "formats/base/posix/retry.h"

void file_close(int *fd)
{
    if (*fd > STDERR_FILENO)
        close(*fd);
    *fd = -1;
}

struct error *file_open_input(const char *path, int *fd_ret)
{
    *fd_ret = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return *fd_ret < 0 ? error_errno(errno, "cannot open %s", path) : NULL;
}

struct error *file_open_regular(const char *path, int *fd_ret, uint64_t *size_ret)
{
    /* Merely opening a device can act on it, so look first, and again at what was opened. */
    struct stat status;
    *fd_ret = -1;
    if (stat(path, &status) < 0)
        return error_errno(errno, "cannot open %s", path);
    if (S_ISREG(status.st_mode)) {
        *fd_ret = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (*fd_ret < 0)
            return error_errno(errno, "cannot open %s", path);
        if (fstat(*fd_ret, &status) == 0 && S_ISREG(status.st_mode)) {
            *size_ret = (uint64_t)status.st_size;
            return NULL;
        }
        file_close(fd_ret);
    }
    return error_new("%s is not a regular file", path);
}

struct error *file_read_some(int fd, const char *path, void *data, size_t size, size_t *read_ret)
{
    ssize_t count = RETRY_IF_INTERRUPTED(read(fd, data, size));
    *read_ret = count < 0 ? 0 : (size_t)count;
    return count < 0 ? error_errno(errno, "cannot read %s", path) : NULL;
}

bool file_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = RETRY_IF_INTERRUPTED(
            pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

struct error *file_write_all(int fd, const char *path, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = RETRY_IF_INTERRUPTED(write(fd, (const char *)data + done, size - done));
        if (count < 0)
            return error_errno(errno, "cannot write %s", path);
        done += (size_t)count;
    }
    return NULL;
}

struct error *file_sync(int fd, const char *path)
{
    return fsync(fd) < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
}

struct error *file_lock(const char *path, int *fd_ret)
{
    AUTO_PLACE struct place place;
    struct error *error = place_init_entry(&place, path);
    *fd_ret = error ? -1 : place_open(&place, O_RDONLY | O_CREAT | O_NONBLOCK, 0666);
    if (!error && (*fd_ret < 0 || flock(*fd_ret, LOCK_EX | LOCK_NB) < 0))
        return error_errno(errno, "cannot lock %s", path);
    if (!error && !place.status.st_mode)
        account_give_to_invoker(*fd_ret);
    return error;
}

bool file_is_held(const char *path)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    error_free(file_open_regular(path, &fd, &size));
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool file_is_same(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static const char *name_in_folder(const char *path)
{
    return path + path_folder_length(path);
}

static struct error *create_temporary(struct pending_file *file, const char *shown_path,
                                      mode_t mode)
{
    for (unsigned attempt = 0;; attempt++) {
        char *name;
        if (asprintf(&name, "%s.%d-%u.part", file->path, getpid(), attempt) < 0)
            return error_no_memory();
        file->fd = openat(file->folder_fd, name_in_folder(name),
                          O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->fd >= 0) {
            file->temporary = name;
            return NULL;
        }
        int cause = errno;
        free(name);
        if (cause != EEXIST)
            return error_errno(cause, "cannot write %s", shown_path);
    }
}

struct error *pending_file_init(struct pending_file *file, const char *path, bool is_private)
{
    *file = (struct pending_file){.fd = -1, .folder_fd = -1};
    if (strcmp(path, "-") == 0) {
        file->fd = STDOUT_FILENO;
        file->path = strdup("standard output");
        return file->path ? NULL : error_no_memory();
    }
    AUTO_PLACE struct place place;
    struct error *error = place_init(&place, path);
    if (error)
        return error;
    if (place_is_stream(&place)) {
        file->path = strdup(path);
        file->fd = file->path ? place_open(&place, O_WRONLY | O_TRUNC, 0) : -1;
        return file->fd < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
    }
    if (place.status.st_mode && faccessat(place.folder_fd, place.name, W_OK, AT_EACCESS) < 0)
        return error_errno(errno, "cannot write %s", path);
    file->path = TAKE(place.path);
    file->folder_fd = place.folder_fd;
    place.folder_fd = -1;
    return create_temporary(file, path, is_private ? 0600 : 0666);
}

struct error *pending_file_commit(struct pending_file *file)
{
    int fd = file->fd;
    file->fd = -1;
    if (file->temporary)
        account_give_to_invoker(fd);
    if (fd > STDERR_FILENO && close(fd) < 0)
        return error_errno(errno, "cannot write %s", file->path);
    if (file->temporary && renameat(file->folder_fd, name_in_folder(file->temporary),
                                    file->folder_fd, name_in_folder(file->path)) < 0)
        return error_errno(errno, "cannot write %s", file->path);
    free(TAKE(file->temporary));
    return NULL;
}

void pending_file_deinit(struct pending_file *file)
{
    file_close(&file->fd);
    if (file->temporary)
        unlinkat(file->folder_fd, name_in_folder(file->temporary), 0);
    file_close(&file->folder_fd);
    free(TAKE(file->temporary));
    free(TAKE(file->path));
}
