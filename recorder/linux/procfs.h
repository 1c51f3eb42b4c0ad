/* Reading the small text files of /proc. Failures leave the cause in errno. */
#pragma once

#include <sys/types.h>

#include "formats/base/buffer.h"
#include "recorder/os_types.h"

/* Enough for a status file but for its last lines, which list cores. */
#define PROCFS_STATUS_SIZE 4096
#define PROCFS_STAT_SIZE 1024

/* Opens /proc/ID/NAME, where ID is a process or a thread; -1 on failure. */
int procfs_open(os_tid id, const char *name);

/* Reads from the start of a file, and ends the text with a NUL. False if it is empty. */
MUST_USE bool procfs_reread(int fd, char *text, size_t size);
MUST_USE bool procfs_read(os_tid id, const char *name, char *text, size_t size);

/* Appends a file of any length, up to `most` bytes. */
MUST_USE bool procfs_read_long(os_tid id, const char *name, size_t most, struct buffer *out);

/* What follows "KEY:" at the start of a line other than the first, or "". */
const char *procfs_field(const char *status, const char *key);
uint64_t procfs_number(const char *status, const char *key, int base);

/* A field of the stat file, counted from 1 as in proc(5); 0 on failure. */
uint64_t procfs_stat_number(os_tid tid, int wanted);

/* Likewise, from the text of that file. */
uint64_t procfs_stat_field(const char *text, int wanted);

/* The innermost of the ids in the NSpid line, or `otherwise`. */
os_tid procfs_own_id(const char *status, os_tid otherwise);

/* Calls `visit` with each name in the folder that is a number. */
void procfs_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context);

/*
 * A file that is read again and again. It stays open while there are descriptors to spare, since
 * opening costs more than reading. It is bound to one thread, so a reused id is not mistaken for
 * it.
 */
struct procfs_file {
    int fd; /* -1 while closed. */
};

MUST_USE bool procfs_file_read(struct procfs_file *file, size_t *spare_fds, os_tid id,
                               const char *name, char *text, size_t size);
void procfs_file_close(struct procfs_file *file, size_t *spare_fds);
