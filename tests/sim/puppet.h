/* A real child process with one or two threads, for tests of the real kernel. */
#pragma once

#include <stdatomic.h>

#include "recorder/linux/kernel.h"

#define NO_RESULT INT32_MIN

/* In memory that the test and the child share. */
struct puppet {
    os_pid pid;
    _Atomic os_tid second_tid;
    int pipe[2];
    atomic_bool may_go; /* See puppet_await_go. */
    atomic_long result; /* What a thread returned. It then sleeps for ever. */
    atomic_int handled; /* How often SIGUSR2 was. */
    atomic_ulong progress;
};

typedef long puppet_body(struct puppet *puppet);

/* For cmocka. The state is a struct puppet, whose child is killed and reaped afterwards. */
int puppet_set_up(void **state);
int puppet_tear_down(void **state);

/* `second` may be null. Returns once the threads exist. */
void puppet_start(struct puppet *puppet, puppet_body *first, puppet_body *second);

/* For a body: computes until the test sets may_go. */
void puppet_await_go(struct puppet *puppet);

/* Polls until it holds. The test's own time limit ends a wait in vain. */
#define AWAIT(condition) \
    while (!(condition)) \
    puppet_pause()
void puppet_pause(void);

struct kernel_report puppet_await_report(void);
