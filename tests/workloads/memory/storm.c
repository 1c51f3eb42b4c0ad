/*
 * Truth: threads come and go, allocate, fork and exec, while signal handlers map memory and fork
 * too. No block is damaged, errno is kept, and all that is large is freed. Takes SECONDS.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 8
#define LARGE ((size_t)16 << 20)

/* Blocks are freed by whichever thread comes next. Each holds its own address. */
static void *_Atomic shelf[64];
static atomic_uint signals;
static atomic_uint forks;

static void check(bool holds)
{
    if (!holds)
        abort();
}

static void map_and_unmap(void)
{
    void *start = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(start != MAP_FAILED && munmap(start, LARGE) == 0);
}

static void await(pid_t child)
{
    int status = 1;
    while (waitpid(child, &status, 0) < 0)
        check(errno == EINTR);
    check(status == 0);
    forks++;
}

static void on_signal(int signal)
{
    (void)signal;
    int saved_errno = errno;
    map_and_unmap();
    if (++signals % 64 == 0) {
        /* The C library's fork takes malloc's locks, which this thread may hold. */
        pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0) {
            map_and_unmap();
            _exit(0);
        }
        await(child);
    }
    errno = saved_errno;
}

static void swap(unsigned place, void **block)
{
    void **old = atomic_exchange(&shelf[place % 64], block);
    check(!old || *old == old);
    free(old);
}

static void allocate(unsigned *seed)
{
    size_t size = rand_r(seed) % 100 ? 8 + (size_t)rand_r(seed) % 2000 : LARGE;
    errno = EDOM;
    void **block = rand_r(seed) % 2 ? malloc(size) : realloc(calloc(1, 40), size);
    /* glibc itself leaves ENOMEM when one arena fails and it succeeds with another. */
    check(block && (errno == EDOM || errno == ENOMEM));
    *block = block;
    swap((unsigned)rand_r(seed), block);
}

static void set_alarms(int how)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(how, &alarms, NULL);
}

static void *work(void *argument)
{
    unsigned seed = (unsigned)(size_t)argument;
    set_alarms(SIG_UNBLOCK);
    for (int i = 0; i < 1000; i++)
        allocate(&seed);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 200; i++)
            allocate(&seed);
        for (unsigned place = 0; place < 64; place++)
            swap(place, NULL);
        if (seed % 2)
            execl("/proc/self/exe", "storm", NULL);
        _exit(0);
    }
    await(child);
    return NULL;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        map_and_unmap();
        return 0;
    }
    set_alarms(SIG_BLOCK);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    time_t end = time(NULL) + strtol(arguments[1], NULL, 10);
    for (size_t seed = 0; time(NULL) < end || signals < 100;) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            check(pthread_create(&threads[i], NULL, work, (void *)++seed) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    for (unsigned place = 0; place < 64; place++)
        swap(place, NULL);
    printf("%u signals, %u forks\n", signals, forks);
    return 0;
}
