/* Reading the text files of /proc. None is ever cut short. Failures leave the cause in errno. */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/os_types.h"

/* After a failure: whether the thread or the file is gone. Any other failure tells nothing. */
bool procfs_says_gone(void);

/* After a failure: whether we lack permission. */
bool procfs_says_refused(void);

/* A name within a process's folder. */
struct procfs_name {
    char text[48];
};

/* "task/TID/NAME". Unlike /proc/TID, it cannot lead to another process that has reused the id. */
struct procfs_name procfs_in_task(os_tid tid, const char *name);

/* Opens /proc/ID/NAME, where ID is a process or a thread; -1 on failure. */
int procfs_open(os_tid id, const char *name);

/* Appends the file, up to `most` bytes. */
MUST_USE bool procfs_append(os_tid id, const char *name, size_t most, struct buffer *out);

/* The whole file, for the caller to free. Null if it is empty or cannot be read. */
MUST_USE char *procfs_read(os_tid id, const char *name);
MUST_USE char *procfs_read_path(const char *path);

/* What follows "KEY:" at the start of a line other than the first, or "". */
const char *procfs_field(const char *status, const char *key);
uint64_t procfs_number(const char *status, const char *key, int base);

/* The innermost of the ids in the NSpid line, or `otherwise`. */
os_tid procfs_own_id(const char *status, os_tid otherwise);

/* A file that is one line of numbers. The longest is stat, with 52 of them and a name. */
struct procfs_line {
    char text[2048];
};

/* Reads an open file from its start. False if it is empty. */
MUST_USE bool procfs_reread(int fd, struct procfs_line *line_ret);

/*
 * Reads a thread's file through *fd, which is -1 at first. Opening costs more than reading, so it
 * stays open if there are descriptors to spare. Like a pidfd, it then refers to that thread alone,
 * even if its id is reused.
 */
MUST_USE bool procfs_read_kept(int *fd, size_t *spare_fds, os_pid pid, os_tid tid, const char *name,
                               struct procfs_line *line_ret);
void procfs_close_kept(int *fd, size_t *spare_fds);

/* The fields of a stat file, numbered as in proc(5). */
enum procfs_stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_START_STACK = 28,
    STAT_EXIT_SIGNAL = 38,
};

enum {
    STAT_FLAG_FORKED_WITHOUT_EXEC = 0x40,
    STAT_FLAG_KILLED_BY_SIGNAL = 0x400,
    STAT_FLAG_KERNEL_THREAD = 0x200000,
};

/* The unit of its times, whatever the kernel's own tick. */
#define STAT_TICK_NS UINT64_C(10000000)

/* 0 if there is no such field. The state is given as its letter. */
uint64_t procfs_stat_field(const char *stat, enum procfs_stat_field wanted);

/* Likewise, from the file of a process's first thread. */
uint64_t procfs_stat_number(os_pid pid, enum procfs_stat_field wanted);
