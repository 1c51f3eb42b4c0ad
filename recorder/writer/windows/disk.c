#include "recorder/writer/disk.h"

#include <errno.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/windows/open.h"

/* Keeping other writers out is also how a recording shows that it is still growing. */
#define RECORDING_SHARING (FILE_SHARE_READ | FILE_SHARE_DELETE)

bool disk_is_stream(const char *path)
{
    return strcmp(path, "-") == 0 || path_is_device(path);
}

static struct error *check_folder(const char *folder, size_t length, const char *shown_path)
{
    return folder_accepts_file(folder, length)
               ? NULL
               : error_win32(GetLastError(), "cannot write %s", shown_path);
}

bool disk_has_standard_output(void)
{
    return GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) != FILE_TYPE_UNKNOWN;
}

struct error *disk_check_recording(const char *path, char **resolved_ret)
{
    *resolved_ret = path_is_device(path) ? strdup(path) : path_resolve(path);
    if (!*resolved_ret || path_is_device(path))
        return *resolved_ret ? NULL : error_no_memory();
    DWORD attributes = GetFileAttributesA(path);
    if (attributes == INVALID_FILE_ATTRIBUTES && (GetLastError() != ERROR_FILE_NOT_FOUND || !*path))
        return error_win32(GetLastError(), "cannot write %s", path);
    if (attributes != INVALID_FILE_ATTRIBUTES &&
        attributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY))
        return error_errno(attributes & FILE_ATTRIBUTE_DIRECTORY ? EISDIR : EACCES,
                           "cannot write %s", path);
    return check_folder(*resolved_ret, path_folder_length(*resolved_ret), path);
}

static struct error *create_file(const char *path, const char *resolved, int *fd_ret)
{
    WIN32_FILE_ATTRIBUTE_DATA earlier;
    bool exists = GetFileAttributesExA(resolved, GetFileExInfoStandard, &earlier);
    /* An empty file, as from mkstemp, is meant to be filled. */
    bool is_placeholder = exists && !earlier.nFileSizeHigh && !earlier.nFileSizeLow;
    if (exists && !is_placeholder) {
        AUTO_BUFFER struct buffer old = {0};
        buffer_printf(&old, "%s" DISK_OLD_SUFFIX, resolved);
        struct error *error = disk_rename(resolved, buffer_string(&old));
        if (error)
            return error;
    }
    *fd_ret = is_placeholder
                  ? open_descriptor(resolved, GENERIC_WRITE, RECORDING_SHARING, OPEN_EXISTING)
                  : open_new(resolved, RECORDING_SHARING, true);
    return *fd_ret < 0 ? error_win32(GetLastError(), "cannot write %s", path) : NULL;
}

struct error *disk_create_recording(const char *path, int *fd_ret)
{
    if (path_is_device(path)) {
        *fd_ret = open_descriptor(path, GENERIC_WRITE, SHARE_ALL, OPEN_EXISTING);
        return *fd_ret < 0 ? error_win32(GetLastError(), "cannot write %s", path) : NULL;
    }
    AUTO_FREE char *resolved = path_resolve(path);
    return resolved ? create_file(path, resolved, fd_ret) : error_no_memory();
}

struct error *disk_close(int *fd, const char *path)
{
    int closing = *fd;
    *fd = -1;
    if (closing > STDERR_FILENO && _close(closing) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}

struct error *disk_rename(const char *from, const char *to)
{
    if (move_file(from, to))
        return NULL;
    return error_win32(GetLastError(), "cannot move %s to %s", from, to);
}

struct error *disk_remove(const char *path)
{
    if (delete_file(path) || GetLastError() == ERROR_FILE_NOT_FOUND)
        return NULL;
    return error_win32(GetLastError(), "cannot remove %s", path);
}

struct error *disk_make_folder(const char *path)
{
    AUTO_BUFFER struct buffer copy = {0};
    buffer_printf(&copy, "%s/", path);
    const char *whole = buffer_string(&copy);
    /* Drives and shares refuse to be created, so only the outcome counts. */
    for (size_t i = 1; i < copy.size && !copy.failed; i++) {
        char separator = whole[i];
        if (separator != '/' && separator != '\\')
            continue;
        copy.data[i] = '\0';
        CreateDirectoryA(whole, NULL);
        copy.data[i] = (uint8_t)separator;
    }
    return check_folder(whole, copy.size, path);
}
