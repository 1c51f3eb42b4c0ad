/*
 * Lets each kind of wait time out, again and again. Usage: waits CALLS TIMEOUT_MS [NAME]
 *
 * Prints "NAME WRONG EARLY DOUBLED" for each: how many calls gave another result than a time-out,
 * ended too soon, and slept through their time twice. Known answer: all are 0.
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <termios.h>

#include "harm.h"

static int timeout_ms;
static struct timespec timeout;
static sigset_t no_signals;
static int epoll_fd, semaphores, terminal, silent[2], silent_tcp[2], full[2], lonely_listener;
static struct sockaddr_in overrun_address;
static aio_context_t aio;
static char byte;

static long in_epoll_wait(void)
{
    return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, timeout_ms);
}

static long in_epoll_pwait(void)
{
    return epoll_pwait(epoll_fd, &(struct epoll_event){0}, 1, timeout_ms, &no_signals);
}

static long in_poll(void)
{
    return poll(NULL, 0, timeout_ms);
}

static long in_ppoll(void)
{
    return ppoll(NULL, 0, &timeout, &no_signals);
}

static long in_select(void)
{
    return select(0, NULL, NULL, NULL, &(struct timeval){0, timeout_ms * 1000});
}

static long in_nanosleep(void)
{
    return nanosleep(&timeout, NULL);
}

static long in_futex(void)
{
    return syscall(SYS_futex, &(int){0}, 0, 0, &timeout);
}

static long in_sigtimedwait(void)
{
    return sigtimedwait(&no_signals, NULL, &timeout);
}

static long in_semtimedop(void)
{
    return semtimedop(semaphores, &(struct sembuf){.sem_op = -1}, 1, &timeout);
}

static long in_io_getevents(void)
{
    return syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){0}, &timeout);
}

static long in_read(void)
{
    return read(silent[0], &byte, 1);
}

static long in_recv(void)
{
    return recv(silent_tcp[0], &byte, 1, 0);
}

static long in_send(void)
{
    return send(full[0], &byte, 1, 0);
}

static long in_accept(void)
{
    return accept(lonely_listener, NULL, NULL);
}

static long in_connect(void)
{
    int fd = must(socket(AF_INET, SOCK_STREAM, 0));
    set_timeout(fd, SO_SNDTIMEO, timeout_ms * 1000);
    long result = connect(fd, (struct sockaddr *)&overrun_address, sizeof(overrun_address));
    close(fd);
    return result;
}

/* It has nothing to wait for, and still fails if a signal is pending. */
static long in_tcdrain(void)
{
    int result = 0;
    for (int64_t end = now_us() + timeout_ms * 1000; result == 0 && now_us() < end;)
        result = tcdrain(terminal);
    return result;
}

static const struct wait {
    const char *name;
    long (*call)(void);
    int error;         /* That a time-out gives, or 0. */
    bool counts_ticks; /* The kernel may then end it up to a tick early. */
} waits[] = {
    {"epoll_wait", in_epoll_wait, 0, false},
    {"epoll_pwait", in_epoll_pwait, 0, false},
    {"poll", in_poll, 0, false},
    {"ppoll", in_ppoll, 0, false},
    {"select", in_select, 0, false},
    {"nanosleep", in_nanosleep, 0, false},
    {"futex", in_futex, ETIMEDOUT, false},
    {"sigtimedwait", in_sigtimedwait, EAGAIN, false},
    {"semtimedop", in_semtimedop, EAGAIN, true},
    {"io_getevents", in_io_getevents, 0, false},
    {"read", in_read, EAGAIN, true},
    {"recv", in_recv, EAGAIN, true},
    {"send", in_send, EAGAIN, true},
    {"accept", in_accept, EAGAIN, true},
    {"connect", in_connect, EINPROGRESS, true},
    {"tcdrain", in_tcdrain, 0, false},
};

static void open_sockets(void)
{
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, silent));
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, full));
    open_tcp(silent_tcp);
    while (send(full[0], &byte, 1, MSG_DONTWAIT) > 0) {
    }
    lonely_listener = listen_on_loopback(&(struct sockaddr_in){0});
    set_timeout(silent[0], SO_RCVTIMEO, timeout_ms * 1000);
    set_timeout(silent_tcp[0], SO_RCVTIMEO, timeout_ms * 1000);
    set_timeout(full[0], SO_SNDTIMEO, timeout_ms * 1000);
    set_timeout(lonely_listener, SO_RCVTIMEO, timeout_ms * 1000);

    /* One connection fills its queue, and it answers no more. */
    struct pollfd overrun = {.fd = listen_on_loopback(&overrun_address), .events = POLLIN};
    must(connect(must(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&overrun_address,
                 sizeof(overrun_address)));
    must(poll(&overrun, 1, -1));
}

/* How long a process has run and waited for a core. */
static int64_t awake_us(pid_t pid)
{
    char text[80];
    snprintf(text, sizeof(text), "/proc/%d/schedstat", pid);
    int fd = must(open(text, O_RDONLY));
    text[must(read(fd, text, sizeof(text) - 1))] = 0;
    close(fd);
    char *rest;
    int64_t running_ns = strtoll(text, &rest, 10);
    return (running_ns + strtoll(rest, NULL, 10)) / 1000;
}

/* What a busy machine adds to a wait, and a profiler that is our parent and is slow to let go. */
static int64_t delays_us(void)
{
    return awake_us(getpid()) + awake_us(getppid());
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void try_wait(const struct wait *wait, long calls)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    int64_t least_us = timeout_ms * 1000 - (wait->counts_ticks ? tick.tv_nsec / 1000 : 0);
    int64_t most_us = timeout_ms * 1000 + (wait->counts_ticks ? 2 * tick.tv_nsec / 1000 : 0);
    int wrong = 0;
    int early = 0;
    int doubled = 0;
    for (long i = 0; i < calls; i++) {
        int64_t delayed_us = delays_us();
        work(200 + i * 37 % 200);
        long sleeps = count_sleeps();
        int64_t start = now_us();
        wrong += (wait->call() < 0 ? errno : 0) != wait->error;
        int64_t taken_us = now_us() - start;
        early += taken_us < least_us;
        /* It slept, was stopped, and slept again. */
        doubled += count_sleeps() - sleeps >= 3 &&
                   taken_us - (delays_us() - delayed_us) >= most_us + timeout_ms * 500;
    }
    printf("%s %d %d %d\n", wait->name, wrong, early, doubled);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    timeout_ms = (int)strtol(arguments[2], NULL, 10);
    timeout.tv_nsec = timeout_ms * 1000000;
    sigemptyset(&no_signals);
    epoll_fd = must(epoll_create1(0));
    terminal = must(posix_openpt(O_RDWR | O_NOCTTY));
    must(syscall(SYS_io_setup, 1, &aio));
    open_sockets();
    semaphores = must(semget(IPC_PRIVATE, 1, 0600));
    for (size_t i = 0; i < COUNT(waits); i++) {
        if (count == 3 || strcmp(arguments[3], waits[i].name) == 0)
            try_wait(&waits[i], strtol(arguments[1], NULL, 10));
    }
    return semctl(semaphores, 0, IPC_RMID);
}
