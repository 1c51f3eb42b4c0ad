#include "formats/base/windows/win32.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void handle_close(HANDLE *handle)
{
    if (*handle && *handle != INVALID_HANDLE_VALUE)
        CloseHandle(*handle);
    *handle = NULL;
}

static int nearest_errno(DWORD code)
{
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return EACCES;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED:
        return EPIPE;
    case ERROR_DISK_FULL:
        return ENOSPC;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    default:
        return EIO;
    }
}

struct error *error_win32(DWORD code, const char *format, ...)
{
    char cause[256];
    DWORD size = FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                    FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                NULL, code, 0, cause, sizeof(cause), NULL);
    while (size && strchr(". \r\n", cause[size - 1]))
        cause[--size] = '\0';
    if (!size)
        snprintf(cause, sizeof(cause), "error %lu", code);

    char *action;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&action, format, arguments);
    va_end(arguments);
    if (length < 0)
        return error_no_memory();
    struct error *error = error_new("%s: %s", action, cause);
    free(action);
    if (error != error_no_memory())
        error->system_error = nearest_errno(code);
    return error;
}

void buffer_put_wide(struct buffer *out, const wchar_t *text, size_t count)
{
    char *room = count ? (char *)buffer_room(out, count * 3) : NULL;
    if (room)
        out->size += (size_t)WideCharToMultiByte(CP_UTF8, 0, text, (int)count, room, (int)count * 3,
                                                 NULL, NULL);
}

wchar_t *to_wide(const char *text)
{
    size_t count = strlen(text) + 1;
    wchar_t *wide = calloc(count, sizeof(*wide));
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, (int)count);
    return wide;
}
