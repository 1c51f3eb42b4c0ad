#include "formats/base/folder.h"

#include <stdio.h>

#include "formats/base/windows/open.h"

bool path_exists(const char *path)
{
    return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES;
}

bool path_is_stream(const char *path)
{
    return path_is_device(path);
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *resolved = path_resolve(path);
    return resolved ? _fullpath(NULL, resolved, 0) : NULL;
}

size_t path_folder_length(const char *path)
{
    size_t length = strlen(path);
    while (length && !strchr("/\\:", path[length - 1]))
        length--;
    return length;
}

bool folder_of_is_writable(const char *path)
{
    return folder_accepts_file(path, path_folder_length(path));
}

struct error *folder_list(const char *path, struct interner *names_ret)
{
    path = *path ? path : ".";
    AUTO_BUFFER struct buffer pattern = {0};
    buffer_printf(&pattern, "%s/*", path);
    WIN32_FIND_DATAW entry;
    AUTO_FREE wchar_t *wide = to_wide(buffer_string(&pattern));
    HANDLE listing = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
    if (listing == INVALID_HANDLE_VALUE)
        return error_win32(GetLastError(), "cannot list %s", path);
    bool ok = true;
    for (bool more = true; ok && more; more = FindNextFileW(listing, &entry)) {
        AUTO_BUFFER struct buffer name = {0};
        buffer_put_wide(&name, entry.cFileName, wcslen(entry.cFileName));
        if (wcscmp(entry.cFileName, L".") != 0 && wcscmp(entry.cFileName, L"..") != 0)
            ok = !name.failed && interner_add(names_ret, name.data, name.size) != INTERNER_NONE;
    }
    FindClose(listing);
    return ok ? NULL : error_no_memory();
}

/* The folder of temporary files is the user's own, so a name need not be hard to guess. */
static const char *put_temporary_name(struct buffer *path, unsigned attempt)
{
    char root[MAX_PATH * 3 + 1] = "";
    GetTempPathA(sizeof(root), root);
    buffer_clear(path);
    buffer_printf(path, "%srawprof-%lu-%u", root, GetCurrentProcessId(), attempt);
    return buffer_string(path);
}

struct error *temporary_folder_create(char **path_ret)
{
    AUTO_BUFFER struct buffer path = {0};
    for (unsigned attempt = 0; !CreateDirectoryA(put_temporary_name(&path, attempt), NULL);
         attempt++) {
        DWORD cause = GetLastError();
        if (cause != ERROR_ALREADY_EXISTS)
            return error_win32(cause, "cannot make the folder %s", buffer_string(&path));
    }
    *path_ret = (char *)TAKE(path.data);
    return NULL;
}

void temporary_folder_remove(const char *path)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    error_free(folder_list(path, &names));
    for (uint32_t id = 0; id < interner_count(&names); id++) {
        AUTO_BUFFER struct buffer file = {0};
        buffer_printf(&file, "%s/%s", path, interner_get(&names, id));
        file_remove(buffer_string(&file));
    }
    RemoveDirectoryA(path);
}

void file_remove(const char *path)
{
    delete_file(path);
}

struct error *nameless_file_open(int *fd_ret)
{
    AUTO_BUFFER struct buffer path = {0};
    for (unsigned attempt = 0;; attempt++) {
        *fd_ret = descriptor_from_handle(
            CreateFileA(put_temporary_name(&path, attempt), GENERIC_READ | GENERIC_WRITE, 0, NULL,
                        CREATE_NEW, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL));
        DWORD cause = GetLastError();
        if (*fd_ret >= 0)
            return NULL;
        if (!path_exists(buffer_string(&path)))
            return error_win32(cause, "cannot make the file %s", buffer_string(&path));
    }
}
