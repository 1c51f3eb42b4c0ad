/*
 * The one rule on what the tools may write over. A recording or an index is replaced only by
 * another of its kind, and replaces nothing else. A recording that is being written is never
 * replaced. Empty files, devices and pipes may take anything.
 */
#pragma once

#include <stdbool.h>

#include "formats/base/error.h"

enum content {
    CONTENT_RECORDING,
    CONTENT_INDEX,
    CONTENT_OTHER,
};

/* Fails if the rule forbids writing `content` to the path, and says what to do. */
MUST_USE struct error *overwrite_check(const char *path, enum content content);

/* The refusal for a file that a running recorder is writing. */
RETURNS_ERROR struct error *overwrite_refuse_live(const char *path);

/* Of a file that starts with these size > 0 bytes. One that is cut short or damaged still counts.
 */
enum content content_of(const void *start, size_t size);
