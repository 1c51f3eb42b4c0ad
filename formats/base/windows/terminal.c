#include "formats/base/terminal.h"

#include <io.h>

#include "formats/base/windows/win32.h"

/* Not _isatty, which takes NUL for a terminal too. */
bool terminal_is_attached(int fd)
{
    DWORD mode;
    return GetConsoleMode((HANDLE)_get_osfhandle(fd), &mode);
}

bool terminal_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    DWORD mode;
    return !(no_colour && *no_colour) && GetConsoleMode((HANDLE)_get_osfhandle(fd), &mode) &&
           mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING;
}

bool terminal_size(int fd, unsigned *columns_ret, unsigned *rows_ret)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo((HANDLE)_get_osfhandle(fd), &screen))
        return false;
    *columns_ret = (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
    *rows_ret = (unsigned)(screen.srWindow.Bottom - screen.srWindow.Top + 1);
    return true;
}
