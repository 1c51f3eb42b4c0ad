/* The names of a rotating recording's files: run.raw gives run.000001.raw and so on. */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/vector.h"

struct series_file {
    uint64_t number;
    bool is_unfinished;
};

typedef VECTOR(struct series_file) series_files;

/* Replaces the content of `out` by the file's path, and returns it as buffer_string does. */
const char *series_path(struct buffer *out, const char *pattern, struct series_file file);

/* Whether the path has the ending of a file that is being written. */
bool series_is_unfinished(const char *path);

/* Adds the files that exist, oldest first. */
MUST_USE struct error *series_list(const char *pattern, series_files *files_ret);
