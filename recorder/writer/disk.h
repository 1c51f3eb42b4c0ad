/* What the writer needs of the file system. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>

#include "formats/base/error.h"

/* Whether disk_create_recording is likely to succeed. Changes nothing. */
MUST_USE struct error *disk_check_recording(const char *path);

/*
 * Opens a private file for writing, after moving an earlier one to PATH.old. "-", a pipe or a
 * device is written as it is.
 */
MUST_USE struct error *disk_create_recording(const char *path, int *fd_ret);

/* Whether the path is "-", or names something other than a file that could be renamed. */
bool disk_is_stream(const char *path);

/* Whether a running recorder is writing the file. */
bool disk_is_being_recorded(const char *path);

/* Closes *fd, unless it is a standard stream, and sets it to -1. */
MUST_USE struct error *disk_close(int *fd, const char *path);

MUST_USE struct error *disk_rename(const char *from, const char *to);

/* A file that is gone already is no error. */
MUST_USE struct error *disk_remove(const char *path);

/* Creates the folder and those above it, and checks that it can be written. */
MUST_USE struct error *disk_make_folder(const char *path);
