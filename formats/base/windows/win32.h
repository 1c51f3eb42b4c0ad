/* What all the code for Windows shares. Narrow strings are UTF-8: program.manifest sees to that. */
#pragma once

#include <stdbool.h>
#include <windows.h>

#include "formats/base/buffer.h"

/* Windows counts time in ticks. */
#define NS_PER_TICK 100

static inline uint64_t file_time_ticks(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

/* Closes *handle unless it is null or invalid, and sets it to null. */
void handle_close(HANDLE *handle);
#define AUTO_HANDLE CLEANUP(handle_close)

/* As error_errno, for a code from GetLastError. system_error is the nearest errno. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_win32(DWORD code, const char *format, ...);

/* Appends `count` UTF-16 units as UTF-8. */
void buffer_put_wide(struct buffer *out, const wchar_t *text, size_t count);

/* The UTF-16 of a string, which the caller frees; or null. */
wchar_t *to_wide(const char *text);
