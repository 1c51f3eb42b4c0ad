/* What the writer and the sampler know of each other. link.c is the writer's end. */
#pragma once

#include <stdatomic.h>

#include "recorder/linux/kernel.h"

/* Not "rec", so that `pkill -9 rec` leaves it to let go of the program. */
#define SAMPLER_NAME "rawprof-sampler"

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
    struct kernel_inheritance inheritance;
    struct relay *relay; /* The writer's. */
};

/* For any thread of the writer. */
static inline void link_request_end(struct os_link *link)
{
    link->shared->end_requested = true;
    kernel_send_signal((os_pid)link->sampler_pid, KERNEL_WAKE_SIGNAL);
}
