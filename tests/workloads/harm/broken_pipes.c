/*
 * Writes to a local socket whose peer leaves midway, again and again. Usage: broken_pipes
 * MILLISECONDS
 *
 * Known answer: it prints "failed 0 signals 0". A write that has moved some data returns its count,
 * and raises no SIGPIPE.
 */
#include <pthread.h>
#include <signal.h>

#include "harm.h"

static char block[8 << 20];
static volatile sig_atomic_t signals;

static void count_signal(int signal)
{
    (void)signal;
    signals++;
}

static void *read_some_and_leave(void *end)
{
    static char space[1 << 20];
    int fd = *(int *)end;
    must(recv(fd, space, now_us() % sizeof(space) + 1, MSG_WAITALL));
    must(shutdown(fd, SHUT_RD));
    while (read(fd, space, sizeof(space)) > 0) {
    }
    return NULL;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    signal(SIGPIPE, count_signal);
    int failed = 0;
    for (int64_t end = now_us() + strtol(arguments[1], NULL, 10) * 1000; now_us() < end;) {
        int ends[2];
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        pthread_t peer;
        pthread_create(&peer, NULL, read_some_and_leave, &ends[0]);
        failed += write(ends[1], block, sizeof(block)) <= 0;
        pthread_join(peer, NULL);
        close(ends[0]);
        close(ends[1]);
    }
    printf("failed %d signals %d\n", failed, signals);
    return 0;
}
