/* A program without Python. Usage: no_python SECONDS
 *
 * Known answer: half of the CPU time is under main, in_the_open, watch_clock. The other half is
 * under main, behind_a_signal, a signal frame, on_signal, watch_clock. watch_clock calls
 * clock_gettime, so stacks also pass through a PLT stub and the vDSO. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double phase_seconds;

/* Counting a call after it returns stops the compiler from turning it into a jump. */
static volatile sig_atomic_t completed_calls;

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static __attribute__((noinline)) void watch_clock(void)
{
    const double deadline = cpu_seconds() + phase_seconds;
    while (cpu_seconds() < deadline) {
        struct timespec now;
        for (int i = 0; i < 1000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

static void on_signal(int number)
{
    (void)number;
    watch_clock();
    completed_calls++;
}

static __attribute__((noinline)) void in_the_open(void)
{
    watch_clock();
    completed_calls++;
}

static __attribute__((noinline)) void behind_a_signal(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    completed_calls++;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: no_python SECONDS\n", stderr);
        return 2;
    }
    phase_seconds = strtod(argv[1], NULL) / 2;
    in_the_open();
    behind_a_signal();
    return 0;
}
