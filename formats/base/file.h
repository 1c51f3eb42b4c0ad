/*
 * Files, the same on every system. Paths are UTF-8, descriptors are binary and not inherited, and
 * errors name the path. Each system implements this in its own folder.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/error.h"

/* Closes *fd unless it is negative or a standard stream, and sets it to -1. */
void file_close(int *fd);
#define AUTO_CLOSE CLEANUP(file_close)

/* Opens what the user named, for reading. "-" is standard input. */
MUST_USE struct error *file_open_input(const char *path, int *fd_ret);

/* For a path that is not trusted: anything but a regular file is refused, without blocking. */
MUST_USE struct error *file_open_regular(const char *path, int *fd_ret, uint64_t *size_ret);

/* Reads what is there, at most `size` bytes. 0 bytes means the end of the file. */
MUST_USE struct error *file_read_some(int fd, const char *path, void *data, size_t size,
                                      size_t *read_ret);

/* False unless all `size` bytes were read. */
MUST_USE bool file_read_at(int fd, uint64_t offset, void *data, size_t size);

MUST_USE struct error *file_write_all(int fd, const char *path, const void *data, size_t size);

/* Returns once what was written is on the disk. */
MUST_USE struct error *file_sync(int fd, const char *path);

/* Makes the file if need be, and holds it until *fd_ret is closed. EAGAIN if another holds it. */
MUST_USE struct error *file_lock(const char *path, int *fd_ret);

/* Whether a process holds the file, as rec does while it writes a recording. */
bool file_is_held(const char *path);

/* Whether both paths exist and lead to the same file. */
bool file_is_same(const char *first, const char *second);

/*
 * A file that appears under its name only when it is complete. Under sudo it then belongs to the
 * invoking user.
 */
struct pending_file {
    int fd;          /* For writing. */
    int folder_fd;   /* Where it will appear, on systems that can hold a folder open. */
    char *path;      /* Owned. Where it will appear, after following links. */
    char *temporary; /* Owned. Null when writing in place: to "-", a device or a pipe. */
};

/* A private file is readable by its owner alone; another gets the usual permissions. */
MUST_USE struct error *pending_file_init(struct pending_file *file, const char *path,
                                         bool is_private);

/* Closes the file and moves it into place. */
MUST_USE struct error *pending_file_commit(struct pending_file *file);

/* Removes the file unless it was committed. Accepts a zeroed one. */
void pending_file_deinit(struct pending_file *file);
