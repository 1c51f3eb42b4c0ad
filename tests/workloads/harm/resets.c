/*
 * Sends to a peer that resets the connection, again and again. Usage: resets MILLISECONDS
 *
 * Known answer: it prints "hidden 0". The kernel reports a reset once, so if a call that the
 * program did not make takes the report, the program gets EPIPE and SIGPIPE instead.
 */
#include <pthread.h>

#include "harm.h"

static char block[8 << 20];

static void *read_some_and_reset(void *end)
{
    static char space[1 << 20];
    int fd = *(int *)end;
    must(recv(fd, space, now_us() % sizeof(space) + 1, MSG_WAITALL));
    must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    close(fd);
    return NULL;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    int hidden = 0;
    for (int64_t end = now_us() + strtol(arguments[1], NULL, 10) * 1000; now_us() < end;) {
        int ends[2];
        open_tcp(ends);
        pthread_t peer;
        pthread_create(&peer, NULL, read_some_and_reset, &ends[0]);
        while (send(ends[1], block, sizeof(block), MSG_NOSIGNAL) > 0) {
        }
        hidden += errno != ECONNRESET;
        pthread_join(peer, NULL);
        close(ends[1]);
    }
    printf("hidden %d\n", hidden);
    return 0;
}
