/* What the operating system knows of a thread's wait. Each system implements it in its folder. */
#pragma once

#include "formats/raw/wait_cause.h"
#include "recorder/os.h"

#define OS_WAIT_FILES 3

struct os_wait_file {
    int descriptor;
    uint64_t inode;
};

struct os_wait {
    bool is_known;     /* The system says which call the thread is in. */
    bool is_suspended; /* By a signal such as SIGSTOP. */
    enum wait_cause cause;
    bool has_timeout;
    uint64_t futex;    /* The address that it sleeps on, or 0. */
    uint64_t path;     /* For CAUSE_OPEN: the address of the file's name. */
    os_tid holder_tid; /* As the process sees it. Not yet checked to be one of its threads. */
    os_pid holder_pid;
    size_t file_count; /* The first OS_WAIT_FILES of them follow. */
    struct os_wait_file files[OS_WAIT_FILES];
};

/* Quick, and never disturbs the thread. */
void os_wait_read(struct os_thread *thread, struct os_wait *wait_ret);

/* The system's tables of pipes, sockets and file locks, each read when it is first needed. */
struct os_wait_tables;

/*
 * Borrows the processes among which the other ends of pipes and sockets are sought. Null if the
 * system has no such tables, or when out of memory; nothing is then described.
 */
struct os_wait_tables *os_wait_tables_create(const os_pid *pids, size_t count);
void os_wait_tables_destroy(struct os_wait_tables *tables);

/* Slow. Appends the names of the wait's files, and finds who holds a file lock. */
void os_wait_describe(struct os_wait_tables *tables, struct os_thread *thread, struct os_wait *wait,
                      struct buffer *names);
