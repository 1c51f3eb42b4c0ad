/* Spends its time in and under the C library, in many ways. Usage: through_libc SECONDS
 *
 * Known answer: the only chains of this file's functions are those that are listed here, and their
 * beginnings. Those that compute share SECONDS, but for the constructor.
 *
 *     at_start                      a constructor
 *     main, sort, compare           called back by qsort
 *     main, format                  printf's large frames and jump tables
 *     main, interrupt, on_signal    a signal frame
 *     main, await_worker            asleep in pthread_join
 *     worker, allocate              a thread
 *     leaver, at_thread_exit        under pthread_exit, which never returns
 *     main, leave, at_exit          under exit, likewise
 *     napper, nap                   asleep in nanosleep
 *     waiter, await_condition       asleep in pthread_cond_wait
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OWN_FRAME __attribute__((noinline))
#define PHASES 6
#define ROUNDS 2
#define START_SECONDS 0.1

static double phase_seconds = START_SECONDS;

/* Counting a call after it returns stops the compiler from turning it into a jump. */
static _Atomic unsigned completed_calls;

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

#define FOR_A_PHASE for (double end = cpu_seconds() + phase_seconds; cpu_seconds() < end;)

static inline __attribute__((always_inline)) void spin(void)
{
    FOR_A_PHASE
    for (volatile int i = 0; i < 10000; i++)
        ;
}

static __attribute__((constructor)) void at_start(void)
{
    spin();
}

static int compare(const void *first, const void *second)
{
    for (volatile int i = 0; i < 10; i++)
        ;
    return *(const int *)first - *(const int *)second;
}

static OWN_FRAME void sort(void)
{
    int numbers[500];
    FOR_A_PHASE
    {
        for (int i = 0; i < 500; i++)
            numbers[i] = i * 7919 % 500;
        qsort(numbers, 500, sizeof(numbers[0]), compare);
    }
}

static OWN_FRAME void format(void)
{
    char text[128];
    FOR_A_PHASE
    for (int i = 0; i < 100; i++) {
        snprintf(text, sizeof(text), "%g %d %s %x", i / 7.0, i, "words", i);
        completed_calls += strtod(text, NULL) > 0;
    }
}

static void on_signal(int number)
{
    (void)number;
    spin();
}

static OWN_FRAME void interrupt(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    completed_calls++;
}

static OWN_FRAME void allocate(void)
{
    FOR_A_PHASE
    for (size_t size = 1; size < 1000000; size += size / 8 + 1) {
        void *volatile block = calloc(1, size);
        free(block);
    }
}

static void *worker(void *unused)
{
    allocate();
    completed_calls++;
    return unused;
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    spin();
}

static void *leaver(void *unused)
{
    pthread_key_t key;
    pthread_key_create(&key, at_thread_exit);
    pthread_setspecific(key, &key);
    pthread_exit(unused);
}

static OWN_FRAME void await_worker(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

static OWN_FRAME void nap(void)
{
    nanosleep(&(struct timespec){.tv_sec = 3600}, NULL);
}

static void *napper(void *unused)
{
    nap();
    completed_calls++;
    return unused;
}

static OWN_FRAME void await_condition(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&never, &mutex);
}

static void *waiter(void *unused)
{
    await_condition();
    completed_calls++;
    return unused;
}

static void at_exit(void)
{
    spin();
}

static OWN_FRAME void leave(void)
{
    atexit(at_exit);
    exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: through_libc SECONDS\n", stderr);
        return 2;
    }
    phase_seconds = strtod(argv[1], NULL) / PHASES / ROUNDS;
    pthread_t sleeper;
    pthread_create(&sleeper, NULL, napper, NULL);
    pthread_create(&sleeper, NULL, waiter, NULL);
    /* A profiler that is slow to start still sees the second round. */
    for (int round = 0; round < ROUNDS; round++) {
        sort();
        format();
        interrupt();
        await_worker(worker);
        await_worker(leaver);
    }
    phase_seconds *= ROUNDS;
    leave();
}
