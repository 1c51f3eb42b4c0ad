/*
 * Errors. A function that can fail returns one, or null on success, and writes its results through
 * its last parameters. The caller owns the error. Its message is one line that names the action,
 * the file or process, and the cause.
 */
#pragma once

#include "formats/base/cleanup.h"

/* `gnu_printf` is not known to clang, and plain `printf` means Microsoft's dialect to mingw. */
#ifdef __clang__
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first) __attribute__((format(gnu_printf, string, first)))
#endif

#define RETURNS_ERROR __attribute__((warn_unused_result, returns_nonnull))

struct error {
    int system_error; /* The errno behind it, or 0. */
    const char *message;
};

RETURNS_ERROR PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);

/* The message is followed by ": " and the text of system_error. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_errno(int system_error, const char *format,
                                                          ...);

/* Consumes `cause`, and returns it with the message and ": " put in front. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *cause, const char *format,
                                                         ...);

/* Allocates nothing. */
RETURNS_ERROR struct error *error_no_memory(void);

void error_free(struct error *error);
