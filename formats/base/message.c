#include "formats/base/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "formats/base/text.h"

void message_print(const char *tool, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer line = {0};
    if (length >= 0) {
        text_put_printable(&line, text, (size_t)length);
        free(text);
    }
    fprintf(stderr, "%s: %s\n", tool,
            length < 0 || line.failed ? "out of memory" : buffer_string(&line));
}

void message_report(const char *tool, struct error *error)
{
    message_print(tool, "%s", error->message);
    error_free(error);
}
