/* What the writer needs of the file system. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>

#include "formats/base/error.h"

#define DISK_OLD_SUFFIX ".old"

/* Whether standard output is open for writing. */
bool disk_has_standard_output(void);

/*
 * Whether disk_create_recording is likely to succeed. Changes nothing. *resolved_ret is where the
 * path leads, and is the caller's to free even after a failure.
 */
MUST_USE struct error *disk_check_recording(const char *path, char **resolved_ret);

/*
 * Opens a private file for writing and holds it, after moving an earlier one to PATH.old. A pipe or
 * a device is written as it is.
 */
MUST_USE struct error *disk_create_recording(const char *path, int *fd_ret);

/* Whether the path is "-", or names something other than a file that could be renamed. */
bool disk_is_stream(const char *path);

/* Closes *fd, unless it is a standard stream, and sets it to -1. */
MUST_USE struct error *disk_close(int *fd, const char *path);

/* Within one folder. */
MUST_USE struct error *disk_rename(const char *from, const char *to);

/* A file that is gone already is no error. */
MUST_USE struct error *disk_remove(const char *path);

/* Creates the folder and those above it, and checks that it can be written. */
MUST_USE struct error *disk_make_folder(const char *path);
