#include "formats/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct error no_memory = {ENOMEM, "out of memory"};

struct error *error_no_memory(void)
{
    return (struct error *)&no_memory;
}

static PRINTF_LIKE(3, 0) struct error *compose(int system_error, const char *cause,
                                               const char *format, va_list arguments)
{
    AUTO_FREE char *action = NULL;
    if (vasprintf(&action, format, arguments) < 0) {
        action = NULL;
        return error_no_memory();
    }
    size_t size = strlen(action) + (cause ? strlen(cause) + 2 : 0) + 1;
    struct error *error = malloc(sizeof(*error) + size);
    if (!error)
        return error_no_memory();
    char *message = (char *)(error + 1);
    snprintf(message, size, "%s%s%s", action, cause ? ": " : "", cause ? cause : "");
    *error = (struct error){system_error, message};
    return error;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_errno(int system_error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(system_error, strerror(system_error), format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(cause->system_error, cause->message, format, arguments);
    va_end(arguments);
    error_free(cause);
    return error;
}

void error_free(struct error *error)
{
    if (error != &no_memory)
        free(error);
}
