/*
 * Computes while other threads are in uninterruptible sleep. Usage: stuck
 *
 * Prints "stuck" once they are, and "done" at the end of its input. Each waits for a vfork child,
 * which no stop can break into; they start straight from work, so some have a stop on the way.
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "harm.h"

#define THREADS 40
#define STACK (64 << 10)

static _Alignas(16) char stacks[THREADS][STACK];
static sem_t has_started;

static int await_end_of_input(void *unused)
{
    (void)unused;
    sem_post(&has_started);
    return poll(&(struct pollfd){.events = POLLIN}, 1, -1) != 1;
}

static void *get_stuck(void *stack)
{
    work(600);
    int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
    must(waitpid(must(clone(await_end_of_input, (char *)stack + STACK, flags, NULL)), NULL, 0));
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    sem_init(&has_started, 0, 0);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, get_stuck, stacks[i]);
        must(sem_wait(&has_started));
    }
    puts("stuck");
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 1) == 0)
        work(1000);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return puts("done") < 0;
}
