/* A line that shows on a terminal once the work has lasted a second. For command layers only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/error.h"

struct progress {
    const char *tool; /* Null if the line is not wanted. */
    bool is_shown;
    uint64_t next_ms;
};

void progress_init(struct progress *progress, const char *tool, bool is_wanted);

/* Removes the line, until it is next shown. */
void progress_clear(struct progress *progress);

/* Does nothing if the line has just been shown. It holds 60 characters. */
PRINTF_LIKE(2, 3) void progress_show(struct progress *progress, const char *format, ...);
