/*
 * Checks that its own signals work. Usage: own_signals MILLISECONDS
 *
 * Prints "NAME FAULTS" for each check. Known answer: all are 0. A call that a signal fails to
 * interrupt hangs it.
 */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "harm.h"

#define BLOCK (1 << 20)

static char block[BLOCK];
static int64_t duration_us;
static volatile sig_atomic_t next_number, misnumbered, is_last, alarms;

static void take_numbered(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    is_last = info->si_value.sival_int < 0;
    misnumbered += abs(info->si_value.sival_int) != ++next_number || info->si_code != SI_QUEUE;
}

static void take_alarm(int signal)
{
    (void)signal;
    alarms++;
}

static _Noreturn void send_numbered(pid_t to)
{
    int64_t end = now_us() + duration_us;
    for (int number = 1;; number++) {
        bool is_over = now_us() >= end;
        while (sigqueue(to, SIGRTMIN, (union sigval){is_over ? -number : number}) < 0)
            usleep(100);
        if (is_over)
            _exit(0);
        usleep(20);
    }
}

/* Real-time signals are queued, so each must come once and in order. */
static int lose_or_double(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_numbered, .sa_flags = SA_SIGINFO},
              NULL);
    if (must(fork()) == 0)
        send_numbered(getppid());
    while (!is_last) {
    }
    wait(NULL);
    return misnumbered;
}

static void set_alarms(long interval_us)
{
    struct timeval interval = {0, interval_us};
    must(setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL));
}

/* SA_RESTART does not apply to it. The signal is blocked elsewhere, so each wait must get one. */
static int interrupt_wait(void)
{
    int epoll_fd = must(epoll_create1(0));
    sigset_t alarm;
    sigset_t usual;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, &usual);
    int faults = 0;
    for (int64_t end = now_us() + duration_us; now_us() < end;) {
        work(now_us() % 400);
        int before = alarms;
        int result = epoll_pwait(epoll_fd, &(struct epoll_event){0}, 1, -1, &usual);
        faults += result != -1 || errno != EINTR || alarms == before;
    }
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return faults;
}

/* Nobody reads, so only a signal ends the write. Its count must be what the socket took. */
static int interrupt_write(void)
{
    int faults = 0;
    for (int64_t end = now_us() + duration_us; now_us() < end;) {
        int ends[2];
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        work(200);
        int before = alarms;
        ssize_t written = write(ends[1], block, BLOCK);
        faults += alarms == before;
        int taken;
        must(ioctl(ends[0], FIONREAD, &taken));
        faults += written != taken;
        close(ends[0]);
        close(ends[1]);
    }
    return faults;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    duration_us = strtol(arguments[1], NULL, 10) * 1000;
    printf("numbered %d\n", lose_or_double());
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_alarm, .sa_flags = SA_RESTART}, NULL);
    set_alarms(530);
    printf("wait %d\n", interrupt_wait());
    printf("write %d\n", interrupt_write());
    return 0;
}
