#include "formats/base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_is_attached(int fd)
{
    return isatty(fd);
}

bool terminal_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && kind && strcmp(kind, "dumb") != 0;
}

bool terminal_size(int fd, unsigned *columns_ret, unsigned *rows_ret)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
        return false;
    *columns_ret = size.ws_col;
    *rows_ret = size.ws_row;
    return true;
}
