/*
 * The least that each way of sampling can cost. Usage: floor stop|timer HZ COMMAND...
 *
 * `stop` stops the command's first thread, copies its registers and 8 KiB of stack, and lets it go.
 * `timer` interrupts it with a perf timer that records nothing.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000L

static int stop_and_copy(pid_t pid, long period_ns)
{
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    int status = 0;
    if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) < 0)
        return -1;
    do {
        due.tv_sec += (due.tv_nsec + period_ns) / NS_PER_S;
        due.tv_nsec = (due.tv_nsec + period_ns) % NS_PER_S;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
        if (waitpid(pid, &status, 0) < 0)
            return -1;
        struct user_regs_struct registers = {0};
        char stack[8192];
        ptrace(PTRACE_GETREGS, pid, NULL, &registers);
        struct iovec local = {stack, sizeof(stack)};
        struct iovec remote = {(void *)registers.rsp, sizeof(stack)};
        process_vm_readv(pid, &local, 1, &remote, 1, 0);
        ptrace(PTRACE_CONT, pid, NULL, (void *)(long)(status >> 16 ? 0 : WSTOPSIG(status)));
    } while (WIFSTOPPED(status));
    return status;
}

static int run_empty_timer(pid_t pid, long period_ns)
{
    struct perf_event_attr timer = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(timer),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (unsigned long)period_ns,
    };
    int status;
    if (syscall(SYS_perf_event_open, &timer, pid, -1, -1, 0) < 0 || waitpid(pid, &status, 0) < 0)
        return -1;
    return status;
}

int main(int count, char **arguments)
{
    long rate = count > 3 ? strtol(arguments[2], NULL, 10) : 0;
    if (rate <= 0) {
        fputs("Usage: floor stop|timer HZ COMMAND...\n", stderr);
        return 2;
    }
    pid_t pid = fork();
    if (pid == 0) {
        execvp(arguments[3], arguments + 3);
        _exit(127);
    }
    int status = strcmp(arguments[1], "stop") == 0 ? stop_and_copy(pid, NS_PER_S / rate)
                                                   : run_empty_timer(pid, NS_PER_S / rate);
    if (status < 0)
        perror("floor");
    return status != 0;
}
