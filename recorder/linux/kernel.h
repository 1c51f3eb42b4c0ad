/*
 * Everything that the sampler asks of Linux: its system calls, its clocks and its reads of /proc.
 * Each function is a call or two and decides nothing. Tests run the code above it on a simulated
 * kernel by linking their own definitions of these functions, and of os_now_ns, in kernel.c's
 * place.
 *
 * Failure is false or -1, with the cause in errno.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>
#include <sys/user.h>

#include "recorder/os.h"

/* The sampler's own process */

os_pid kernel_own_pid(void);
os_pid kernel_parent_pid(void);

/* What a command would have inherited, had the user started it without rec. */
struct kernel_inheritance {
    sigset_t blocked;
    struct sigaction child_action;
    bool output_goes_to_errors;
};

/*
 * Starts a child, whose orphans will become our children too. Returns 0 if exec failed, and -1 if
 * it did not get that far.
 */
pid_t kernel_spawn(char *const *arguments, const struct kernel_inheritance *inheritance);

struct kernel_resources {
    size_t descriptors; /* That may be open at once. */
    unsigned cores;
};

/* Leaves the user's session, closes what was inherited, and asks to be scheduled promptly. */
struct kernel_resources kernel_become_daemon(void);

void kernel_send_signal(os_pid pid, int signal);

/* Writes a byte to a non-blocking pipe, if there is room. */
void kernel_notify(int fd);

/* Files of /proc, by absolute path */

int kernel_open(const char *path);
ssize_t kernel_read(int fd, uint64_t offset, void *into, size_t size);

/* Closes *fd unless it is negative, and sets it to -1. */
void kernel_close(int *fd);

/* As readlink: no NUL is added. */
ssize_t kernel_read_link(const char *path, char *into, size_t size);

/* Calls `visit` with each name in the folder that is a number. */
void kernel_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context);

struct kernel_file {
    uint32_t mode;
    uint32_t owner;
    uint64_t device; /* With the inode, identifies the file. */
    uint64_t inode;
    uint32_t driver; /* Of a device file: its major and minor numbers. */
    uint32_t unit;
};

/* Follows links. Never asks a file server, which might be the very thread that is stopped. */
MUST_USE bool kernel_stat(const char *path, struct kernel_file *file_ret);

enum kernel_socket {
    KERNEL_SOCKET_UNKNOWN,
    KERNEL_SOCKET_STREAM,
    KERNEL_SOCKET_DATAGRAMS,
};

/* Of /proc/TID/fd/N. */
enum kernel_socket kernel_socket_type(const char *path);

/* The inode of a Unix socket's other end. 0 if it has none, or is in another network namespace. */
uint64_t kernel_unix_peer(uint64_t inode);

/* Other processes */

#define KERNEL_MOST_READS 256U

/* Returns how many bytes were read in all, up to the first unreadable page. */
ssize_t kernel_read_memory(os_tid tid, const struct os_read *reads, size_t count);

/* Of all the process's threads, dead ones too. */
MUST_USE bool kernel_cpu_time(os_pid pid, uint64_t *cpu_ns_ret);

/* Of the children that we have reaped, and of those that they had. */
uint64_t kernel_reaped_cpu_time(void);

/* ptrace. All but the first two need the thread to be in a stop. */

/*
 * PTRACE_SEIZE, with stops at exec. It blocks while the process is in exec. If `yields_to_reports`,
 * it fails when SIGCHLD is or becomes pending: with EAGAIN if it has not tried, and with EINTR if
 * it may have seized the thread even so.
 */
MUST_USE bool kernel_seize(os_tid tid, bool yields_to_reports);
bool kernel_interrupt(os_tid tid);
MUST_USE bool kernel_get_registers(os_tid tid, struct user_regs_struct *registers_ret);
bool kernel_set_registers(os_tid tid, const struct user_regs_struct *registers);

/* In whole words. */
MUST_USE bool kernel_write_memory(os_tid tid, uint64_t address, const void *data, size_t size);

/* PTRACE_SYSCALL and PTRACE_DETACH. `signal` is delivered in place of the one that it stopped for.
 */
bool kernel_resume(os_tid tid, int signal);
bool kernel_detach(os_tid tid, int signal);

/* Waiting */

enum kernel_event {
    /* Of a traced thread, which is now in a stop. */
    KERNEL_INTERRUPTED, /* By kernel_interrupt, or by a SIGCONT to its process. */
    KERNEL_GROUP_STOP,  /* Its process is stopped, as by SIGSTOP. */
    KERNEL_SIGNAL,      /* It is about to take the signal `value`. */
    KERNEL_SYSTEM_CALL, /* It enters or leaves one, after kernel_resume. */
    KERNEL_EXEC,        /* It now has its process's id; `value` is the id that it had. */
    /* Of a traced thread or a child, which is now reaped. */
    KERNEL_EXITED, /* With the code `value`. */
    KERNEL_KILLED, /* By the signal `value`. */
    /* Of a child. */
    KERNEL_SUSPENDED, /* By the signal `value`. */
    KERNEL_CONTINUED,
};

struct kernel_report {
    os_tid tid;
    enum kernel_event event;
    int value;
};

/* waitid. Never blocks: false if there is nothing to report. */
MUST_USE bool kernel_next_report(struct kernel_report *report_ret);

/* Ends kernel_sleep. */
#define KERNEL_WAKE_SIGNAL SIGUSR1

/* A descriptor that is readable while a signal that would end kernel_sleep is pending. */
int kernel_open_signals(void);

/*
 * Sleeps until SIGCHLD or KERNEL_WAKE_SIGNAL is pending, and takes it. Unless `wake_fd` is -1, it
 * also ends when that is readable, and needs the descriptor from kernel_open_signals. True only for
 * SIGCHLD, which says that there may be reports.
 */
bool kernel_sleep(uint64_t timeout_ns, int wake_fd, int signal_fd);
