/* The link's state, for the files that make up the wrapper: link.c, relay.c and command.c. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "recorder/os.h"

/* Tells the sampler to look at the shared state, or that the writer has died. */
#define LINK_WAKE_SIGNAL SIGUSR1

/* In memory that both processes share. */
struct link_shared {
    atomic_bool end_requested;
    atomic_int command_pid; /* 0 until it is launched, and -1 once it has ended. */
    atomic_bool command_is_stopped;
    atomic_bool sampler_lingers; /* It is finishing a system call for the program. */
};

/* Each process has its own copy. */
struct os_link {
    struct os_link_options options;
    struct link_shared *shared;
    void *memory;
    pid_t writer_pid;
    pid_t sampler_pid;
    int wake_fd; /* A pipe from the sampler to the writer. */

    /* What the command inherits. */
    sigset_t original_mask;
    struct sigaction original_child_action;

    struct relay *relay; /* The writer's. */
};

/* Kinds of descriptor: those that exec would pass on, and the others. */
enum {
    LINK_INHERITED = 1,
    LINK_OWN = 2,
};

/* Closes each descriptor of these kinds above standard error, but `keep`. */
void link_close_descriptors(int keep, unsigned kinds);

/* Points a standard stream at /dev/null. */
void link_discard_stream(int fd);
