/* The state behind the seam's handles, for the files that implement them. */
#pragma once

#include "recorder/linux/discovery.h"
#include "recorder/linux/link.h"
#include "recorder/linux/procfs.h"
#include "recorder/linux/tracee.h"

struct os_tracker {
    struct os_link *link;
    struct discovery discovery;
    VECTOR(struct tracee) tracees;
    os_tid last_asked;
    size_t spare_fds;
    unsigned cores;
    os_pid first_pid; /* Until its threads have been reported. */
    pid_t command_pid;
    bool command_ended;
    bool has_news; /* Something should end a wait. */
    struct os_exit exit;
    int wake_fd;   /* Borrowed. Ends a wait when it is readable; -1 if there is none. */
    int signal_fd; /* Open only with a wake_fd. */
};

struct os_process {
    struct os_tracker *tracker;
    os_pid pid;
    /* Memory is reached through any living thread: the first one may end before the others. */
    os_tid living_tid;
    bool in_other_namespace;
    uint64_t first_stack_top;
    uint64_t entry; /* Of the main program. */
    int statm;
    uint64_t pages_not_data;
    uint64_t code_kilobytes;
};

struct os_thread {
    struct os_process *process;
    os_tid tid;
    void *owner;
    int schedstat;
    int syscall;
    int stat;
    uint64_t dispatches; /* How often it was put on a core, as of the last look. */
    bool is_parked;      /* It was then asleep, so it cannot run without another dispatch. */
    bool was_in_transfer;
    bool has_left_fork; /* It is known not to be a child on its way to exec. */

    /* Its counters when it was last in a stop, or asleep in a call that a stop would prolong. */
    bool may_be_in_call;
    uint64_t dispatches_in_call;
    uint64_t cpu_ns_in_call;

    uint64_t thread_pointer; /* 0 if unknown. */
};

/* Borrowed until the tracker next waits or seizes. Null if the thread is not traced. */
struct tracee *tracker_find_tracee(struct os_tracker *tracker, os_tid tid);

/* Takes every report that the kernel has ready. */
void tracker_collect(struct os_tracker *tracker);

/* Releases one that is held, and forgets it if it is then free. */
void tracker_release(struct os_tracker *tracker, struct tracee *tracee);

/* Sets wake_fd. Setting it to -1 cannot fail. */
MUST_USE struct error *tracker_also_wake_for(struct os_tracker *tracker, int fd);

/* By the kernel's word, which differs from `tracees` when exec has changed a thread's id. */
bool tracker_traces(const struct os_tracker *tracker, os_tid tid);

/*
 * A process's first thread vanishes unreported when it ends early, or when another calls exec and
 * takes over its id. Returns whether this one was a tracee, and has.
 */
bool tracker_forget_if_vanished(struct os_tracker *tracker, os_tid tid);
