/* What a sleeping thread waits for, from the arguments of its system call. */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

#include "recorder/arch/linux/calls.h"
#include "recorder/linux/tracker.h"
#include "recorder/os_wait.h"

#define MOST_POLLED 1024U

/* The value of a glibc mutex that is locked and has waiters. */
#define MUTEX_CONTENDED 2U

/* glibc's pthread_mutex_t, whose layout is part of its ABI. */
struct glibc_mutex {
    uint32_t lock;
    uint32_t count;
    uint32_t owner;
    uint32_t users;
    uint32_t kind;
    uint32_t spins;
    uint64_t robust_list[2];
};

static void add_file(const struct os_thread *thread, uint64_t descriptor, struct os_wait *wait)
{
    if (wait->file_count < OS_WAIT_FILES) {
        char path[64];
        struct kernel_file file;
        snprintf(path, sizeof(path), "/proc/%u/fd/%d", thread->tid, (int)descriptor);
        wait->files[wait->file_count] =
            (struct os_wait_file){(int)descriptor, kernel_stat(path, &file) ? file.inode : 0};
    }
    wait->file_count++;
}

/* Other locks also sleep on the value 2, so every field has to fit. */
static bool is_mutex(const struct glibc_mutex *mutex)
{
    const uint32_t type_and_elision_bits = 0x303;
    const uint32_t most_users = 1U << 14;
    return mutex->lock == MUTEX_CONTENDED && mutex->users && mutex->users < most_users &&
           !(mutex->kind & ~type_and_elision_bits) && !mutex->robust_list[0] &&
           !mutex->robust_list[1];
}

static void read_futex(struct os_thread *thread, const uint64_t *arguments, struct os_wait *wait)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool is_private = arguments[1] & FUTEX_PRIVATE_FLAG;
    uint32_t expected = (uint32_t)arguments[2];
    uint32_t word;
    struct glibc_mutex mutex;
    wait->futex = arguments[0];
    wait->has_timeout = arguments[3] != 0;
    if (!os_process_read(thread->process, wait->futex, &word, sizeof(word)))
        return;
    if (command == FUTEX_LOCK_PI) {
        wait->cause = CAUSE_MUTEX;
        wait->holder_tid = word & FUTEX_TID_MASK;
    } else if (is_private && expected == MUTEX_CONTENDED &&
               os_process_read(thread->process, wait->futex, &mutex, sizeof(mutex)) &&
               is_mutex(&mutex)) {
        wait->cause = CAUSE_MUTEX;
        wait->holder_tid = mutex.owner;
    } else if (!is_private && expected > MUTEX_CONTENDED && word == expected) {
        /* glibc's pthread_join sleeps on the thread's id, which the kernel clears at its end. */
        wait->cause = CAUSE_THREAD;
        wait->holder_tid = word;
    }
}

static void read_poll(struct os_thread *thread, const uint64_t *arguments, struct os_wait *wait)
{
    struct pollfd polled[MOST_POLLED];
    size_t count = MIN_OF((uint32_t)arguments[1], MOST_POLLED);
    wait->cause = count ? CAUSE_POLL : CAUSE_SLEEP;
    if (!os_process_read(thread->process, arguments[0], polled, count * sizeof(*polled)))
        return;
    for (size_t i = 0; i < count; i++) {
        if (polled[i].fd >= 0)
            add_file(thread, (uint64_t)polled[i].fd, wait);
    }
    /* This is how Python reads and writes a socket that has a time-out. */
    if (count == 1 && polled->events & POLLOUT && !(polled->events & POLLIN))
        wait->cause = CAUSE_WRITE;
}

static void read_select(struct os_thread *thread, const uint64_t *arguments, struct os_wait *wait)
{
    uint8_t sets[3][MOST_POLLED / 8] = {{0}};
    size_t count = MIN_OF((uint32_t)arguments[0], MOST_POLLED);
    wait->cause = count ? CAUSE_POLL : CAUSE_SLEEP;
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++) {
        if (arguments[1 + i] &&
            !os_process_read(thread->process, arguments[1 + i], sets[i], (count + 7) / 8))
            return;
    }
    for (size_t fd = 0; fd < count; fd++) {
        if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
            add_file(thread, fd, wait);
    }
}

static void read_epoll(struct os_thread *thread, const uint64_t *arguments, struct os_wait *wait)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", (int)arguments[0]);
    AUTO_FREE char *text = procfs_read(thread->tid, name);
    wait->cause = CAUSE_POLL;
    for (char *at = text; at && (at = strstr(at, "\ntfd:"));)
        add_file(thread, strtoull(at + strlen("\ntfd:"), &at, 10), wait);
}

static void read_child(const struct os_thread *thread, int pid, struct os_wait *wait)
{
    wait->cause = CAUSE_CHILD;
    wait->holder_pid = pid > 0 && !thread->process->in_other_namespace ? (os_pid)pid : 0;
}

/* Of the calls whose first argument is the descriptor that they wait on. */
static enum wait_cause cause_on_descriptor(long number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return CAUSE_READ;
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_fsync:
    case SYS_fdatasync:
        return CAUSE_WRITE;
    case SYS_accept:
    case SYS_accept4:
        return CAUSE_ACCEPT;
    case SYS_connect:
        return CAUSE_CONNECT;
    case SYS_flock:
        return CAUSE_FILE_LOCK;
    case SYS_fcntl:
        return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW ? CAUSE_FILE_LOCK
                                                                                  : CAUSE_UNKNOWN;
    default:
        return CAUSE_UNKNOWN;
    }
}

static void read_call(struct os_thread *thread, long number, const uint64_t *arguments,
                      struct os_wait *wait)
{
    switch (number) {
    case SYS_futex:
        read_futex(thread, arguments, wait);
        break;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        wait->cause = CAUSE_SLEEP;
        break;
    case SYS_restart_syscall: /* Only a wait with a time-out is resumed in this way. */
        wait->has_timeout = true;
        break;
    case CALL_POLL:
    case SYS_ppoll:
        wait->has_timeout = number == CALL_POLL ? (int)arguments[2] >= 0 : arguments[2] != 0;
        read_poll(thread, arguments, wait);
        break;
    case CALL_SELECT:
    case SYS_pselect6:
        wait->has_timeout = arguments[4] != 0;
        read_select(thread, arguments, wait);
        break;
    case CALL_EPOLL_WAIT:
    case SYS_epoll_pwait:
        wait->has_timeout = (int)arguments[3] >= 0;
        read_epoll(thread, arguments, wait);
        break;
    case SYS_wait4:
        read_child(thread, (int)arguments[0], wait);
        break;
    case SYS_waitid:
        read_child(thread, arguments[0] == P_PID ? (int)arguments[1] : 0, wait);
        break;
    case CALL_OPEN:
    case SYS_openat:
        wait->cause = CAUSE_OPEN;
        wait->path = arguments[number == SYS_openat];
        break;
    default:
        wait->cause = cause_on_descriptor(number, arguments);
        if (wait->cause)
            add_file(thread, arguments[0], wait);
    }
}

void os_wait_read(struct os_thread *thread, struct os_wait *wait_ret)
{
    AUTO_FREE char *text =
        procfs_read(thread->process->pid, procfs_in_task(thread->tid, "syscall").text);
    AUTO_FREE char *stat =
        procfs_read(thread->process->pid, procfs_in_task(thread->tid, "stat").text);
    *wait_ret = (struct os_wait){
        .is_known = text != NULL,
        .is_suspended = stat && procfs_stat_field(stat, STAT_STATE) == 'T',
    };
    char *at = text;
    long number = text ? strtol(text, &at, 10) : -1;
    if (number < 0 || at == text)
        return;
    uint64_t arguments[6];
    for (size_t i = 0; i < ARRAY_COUNT(arguments); i++)
        arguments[i] = strtoull(at, &at, 16);
    read_call(thread, number, arguments, wait_ret);
}
