#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/windows/open.h"

#define LONGEST_TRANSFER (1U << 30)

static HANDLE handle_of(int fd)
{
    return (HANDLE)_get_osfhandle(fd);
}

void file_close(int *fd)
{
    if (*fd > STDERR_FILENO)
        _close(*fd);
    *fd = -1;
}

struct error *file_open_input(const char *path, int *fd_ret)
{
    *fd_ret = strcmp(path, "-") == 0
                  ? STDIN_FILENO
                  : open_descriptor(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING);
    if (*fd_ret >= 0)
        return NULL;
    DWORD cause = GetLastError();
    return path_is_folder(path) ? error_errno(EISDIR, "cannot open %s", path)
                                : error_win32(cause, "cannot open %s", path);
}

struct error *file_open_regular(const char *path, int *fd_ret, uint64_t *size_ret)
{
    *fd_ret = -1;
    if (!path_is_device(path) && !path_is_folder(path)) {
        *fd_ret = open_descriptor(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING);
        if (*fd_ret < 0)
            return error_win32(GetLastError(), "cannot open %s", path);
        LARGE_INTEGER size;
        if (GetFileType(handle_of(*fd_ret)) == FILE_TYPE_DISK &&
            GetFileSizeEx(handle_of(*fd_ret), &size)) {
            *size_ret = (uint64_t)size.QuadPart;
            return NULL;
        }
        file_close(fd_ret);
    }
    return error_new("%s is not a regular file", path);
}

struct error *file_read_some(int fd, const char *path, void *data, size_t size, size_t *read_ret)
{
    DWORD count = 0;
    bool is_read = ReadFile(handle_of(fd), data, MIN_OF(size, LONGEST_TRANSFER), &count, NULL);
    *read_ret = count;
    if (is_read || GetLastError() == ERROR_BROKEN_PIPE)
        return NULL;
    return error_win32(GetLastError(), "cannot read %s", path);
}

/* ReadFile moves the file's position even when it is given an offset, so that is put back. */
bool file_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    HANDLE file = handle_of(fd);
    LARGE_INTEGER position;
    if (offset > INT64_MAX || GetFileType(file) != FILE_TYPE_DISK ||
        !SetFilePointerEx(file, (LARGE_INTEGER){0}, &position, FILE_CURRENT))
        return false;
    size_t done = 0;
    for (DWORD count = 1; count && done < size; done += count) {
        OVERLAPPED at = {.Offset = (DWORD)(offset + done), .OffsetHigh = (offset + done) >> 32};
        if (!ReadFile(file, (char *)data + done, MIN_OF(size - done, LONGEST_TRANSFER), &count,
                      &at))
            count = 0;
    }
    return SetFilePointerEx(file, position, NULL, FILE_BEGIN) && done == size;
}

struct error *file_write_all(int fd, const char *path, const void *data, size_t size)
{
    DWORD count;
    for (size_t done = 0; done < size; done += count) {
        if (!WriteFile(handle_of(fd), (const char *)data + done,
                       MIN_OF(size - done, LONGEST_TRANSFER), &count, NULL))
            return error_win32(GetLastError(), "cannot write %s", path);
    }
    return NULL;
}

static bool identify(const char *path, BY_HANDLE_FILE_INFORMATION *identity_ret)
{
    if (path_is_device(path))
        return false;
    AUTO_HANDLE HANDLE file =
        CreateFileA(path, 0, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return file != INVALID_HANDLE_VALUE && GetFileInformationByHandle(file, identity_ret);
}

struct error *file_sync(int fd, const char *path)
{
    return _commit(fd) < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
}

struct error *file_lock(const char *path, int *fd_ret)
{
    *fd_ret = _sopen(path, _O_RDWR | _O_CREAT | _O_NOINHERIT, _SH_DENYRW, _S_IREAD | _S_IWRITE);
    if (*fd_ret >= 0)
        return NULL;
    return error_errno(_doserrno == ERROR_SHARING_VIOLATION ? EAGAIN : errno, "cannot lock %s",
                       path);
}

bool file_is_held(const char *path)
{
    AUTO_CLOSE int fd = open_descriptor(path, GENERIC_WRITE, SHARE_ALL, OPEN_EXISTING);
    return fd < 0 && GetLastError() == ERROR_SHARING_VIOLATION;
}

bool file_is_same(const char *first, const char *second)
{
    BY_HANDLE_FILE_INFORMATION a;
    BY_HANDLE_FILE_INFORMATION b;
    return identify(first, &a) && identify(second, &b) &&
           a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
           a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
}

static struct error *create_temporary(struct pending_file *file, const char *shown_path,
                                      bool is_private)
{
    for (unsigned attempt = 0;; attempt++) {
        char *name;
        if (asprintf(&name, "%s.%lu-%u.part", file->path, GetCurrentProcessId(), attempt) < 0)
            return error_no_memory();
        file->fd = open_new(name, SHARE_ALL, is_private);
        if (file->fd >= 0) {
            file->temporary = name;
            return NULL;
        }
        DWORD cause = GetLastError();
        free(name);
        if (cause != ERROR_FILE_EXISTS)
            return error_win32(cause, "cannot write %s", shown_path);
    }
}

struct error *pending_file_init(struct pending_file *file, const char *path, bool is_private)
{
    bool is_stdout = strcmp(path, "-") == 0;
    bool is_stream = is_stdout || path_is_device(path);
    *file = (struct pending_file){.fd = -1};
    file->path = is_stream ? strdup(is_stdout ? "standard output" : path) : path_resolve(path);
    if (!file->path)
        return error_no_memory();
    if (is_stream) {
        file->fd = is_stdout ? STDOUT_FILENO
                             : open_descriptor(path, GENERIC_WRITE, SHARE_ALL, OPEN_EXISTING);
        return file->fd < 0 ? error_win32(GetLastError(), "cannot write %s", path) : NULL;
    }
    if (path_is_folder(path))
        return error_errno(EISDIR, "cannot write %s", path);
    if (_access(path, W_OK) < 0 && errno == EACCES)
        return error_errno(EACCES, "cannot write %s", path);
    return create_temporary(file, path, is_private);
}

struct error *pending_file_commit(struct pending_file *file)
{
    int fd = file->fd;
    file->fd = -1;
    if (fd > STDERR_FILENO && _close(fd) < 0)
        return error_errno(errno, "cannot write %s", file->path);
    if (file->temporary && !move_file(file->temporary, file->path))
        return error_win32(GetLastError(), "cannot write %s", file->path);
    free(TAKE(file->temporary));
    return NULL;
}

void pending_file_deinit(struct pending_file *file)
{
    file_close(&file->fd);
    if (file->temporary)
        delete_file(file->temporary);
    free(TAKE(file->temporary));
    free(TAKE(file->path));
}
