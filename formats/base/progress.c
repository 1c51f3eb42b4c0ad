#include "formats/base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/process.h"
#include "formats/base/terminal.h"

enum {
    DELAY_MS = 1000,
    INTERVAL_MS = 100,
    WIDTH = 60,
};

void progress_init(struct progress *progress, const char *tool, bool is_wanted)
{
    *progress = (struct progress){
        .tool = is_wanted && terminal_is_attached(STDERR_FILENO) ? tool : NULL,
        .next_ms = process_clock_ms() + DELAY_MS,
    };
}

void progress_clear(struct progress *progress)
{
    if (progress->is_shown)
        fprintf(stderr, "\r%*s\r", WIDTH + 8, "");
    progress->is_shown = false;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    if (!progress->tool || process_clock_ms() < progress->next_ms)
        return;
    progress->next_ms = process_clock_ms() + INTERVAL_MS;
    progress->is_shown = true;
    char text[WIDTH + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    /* The cursor goes back, so that any message writes over the line. */
    fprintf(stderr, "\r%s: %-*s\r", progress->tool, WIDTH, text);
}
