/* The user's terminal, for the command layers. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>

bool terminal_is_attached(int fd);

/* Whether fd is a terminal that shows colour, and NO_COLOR does not forbid it. */
bool terminal_wants_colour(int fd);

/* False if fd is not a terminal. */
bool terminal_size(int fd, unsigned *columns_ret, unsigned *rows_ret);
