/* What the programs of this folder share. Each counts ways in which a profiler could harm it. */
#pragma once

#include <arpa/inet.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* For calls that only set the scene. */
static inline int must(long result)
{
    if (result < 0) {
        perror("setting up");
        exit(2);
    }
    return (int)result;
}

static inline int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Only a thread that is seen running gets stopped, so calls are made straight from work. */
static inline void work(int64_t duration_us)
{
    for (int64_t end = now_us() + duration_us; now_us() < end;) {
    }
}

static inline void set_timeout(int fd, int option, int64_t timeout_us)
{
    struct timeval timeout = {timeout_us / 1000000, timeout_us % 1000000};
    must(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof(timeout)));
}

static inline int listen_on_loopback(struct sockaddr_in *address_ret)
{
    *address_ret =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(*address_ret);
    int fd = must(socket(AF_INET, SOCK_STREAM, 0));
    must(bind(fd, (struct sockaddr *)address_ret, size));
    must(getsockname(fd, (struct sockaddr *)address_ret, &size));
    must(listen(fd, 0));
    return fd;
}

static inline void open_tcp(int ends[2])
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);
    ends[1] = must(socket(AF_INET, SOCK_STREAM, 0));
    must(connect(ends[1], (struct sockaddr *)&address, sizeof(address)));
    ends[0] = must(accept(listener, NULL, NULL));
    close(listener);
}
