/*
 * The least that each way of sampling can cost. Usage: floor stop|check|timer HZ COMMAND...
 *
 * `stop` stops the command's first thread, copies its registers and 8 KiB of stack, and lets it go.
 * `check` adds what a harmless stop needs: it reads rec's five files in /proc, without parsing
 * them, and traces the thread only for that moment. `timer` interrupts it with a perf timer that
 * records nothing.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000L

#define FILE_COUNT 5

static void open_files(pid_t pid, int files_ret[FILE_COUNT])
{
    static const char *const names[] = {"schedstat", "syscall", "statm", "stat"};
    files_ret[0] = open("/proc/loadavg", O_RDONLY);
    for (int i = 1; i < FILE_COUNT; i++) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, pid, names[i - 1]);
        files_ret[i] = open(path, O_RDONLY);
    }
}

static void check_and_seize(pid_t pid, const int files[FILE_COUNT])
{
    char text[1024];
    for (int i = 0; i < FILE_COUNT; i++)
        (void)!pread(files[i], text, sizeof(text), 0);
    ptrace(PTRACE_SEIZE, pid, NULL, NULL);
}

static int stop_and_copy(pid_t pid, long period_ns, bool stays_traced)
{
    int files[FILE_COUNT];
    open_files(pid, files);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    int status = 0;
    if (stays_traced && ptrace(PTRACE_SEIZE, pid, NULL, NULL) < 0)
        return -1;
    do {
        due.tv_sec += (due.tv_nsec + period_ns) / NS_PER_S;
        due.tv_nsec = (due.tv_nsec + period_ns) % NS_PER_S;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        if (!stays_traced)
            check_and_seize(pid, files);
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
        if (waitpid(pid, &status, 0) < 0)
            return -1;
        struct user_regs_struct registers = {0};
        char stack[8192];
        ptrace(PTRACE_GETREGS, pid, NULL, &registers);
        struct iovec local = {stack, sizeof(stack)};
        struct iovec remote = {(void *)registers.rsp, sizeof(stack)};
        process_vm_readv(pid, &local, 1, &remote, 1, 0);
        ptrace(stays_traced ? PTRACE_CONT : PTRACE_DETACH, pid, NULL,
               (void *)(long)(status >> 16 ? 0 : WSTOPSIG(status)));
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
        fputs("Usage: floor stop|check|timer HZ COMMAND...\n", stderr);
        return 2;
    }
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(arguments[3], arguments + 3);
        _exit(127);
    }
    const char *way = arguments[1];
    int status = strcmp(way, "timer") == 0
                     ? run_empty_timer(pid, NS_PER_S / rate)
                     : stop_and_copy(pid, NS_PER_S / rate, strcmp(way, "stop") == 0);
    if (status < 0)
        perror("floor");
    return status != 0;
}
