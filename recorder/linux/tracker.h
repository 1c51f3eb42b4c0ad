/* The state behind the handles of os.h, for the files that implement them. */
#pragma once

#include "recorder/linux/discovery.h"
#include "recorder/linux/link.h"
#include "recorder/linux/tracer.h"

/* A thread that is on a core stops well within this. */
#define PROMPT_STOP_NS UINT64_C(40000)

struct os_tracker {
    struct os_link *link;
    struct discovery discovery;
    struct tracer tracer;
    os_tid last_asked;
    bool has_only_stat; /* /proc lacks schedstat or syscall files, as in a sandbox. */
    size_t spare_fds;
    unsigned cores;
    pid_t command_pid;
    bool command_ended;
    bool has_news; /* Something should end a wait. */
    struct os_exit exit;
    int wake_fd;   /* Borrowed. Ends a wait when it is readable; -1 if there is none. */
    int signal_fd; /* Open only with a wake_fd. */
};

struct os_process {
    struct os_tracker *tracker;
    struct member *member; /* Borrowed from the discovery. */
    os_pid pid;
    /* Memory is reached through any living thread: the first one may end before the others. */
    os_tid living_tid;
    bool in_other_namespace;
    struct os_witness witness; /* Of the program that was last read. */
    uint64_t first_stack_top;
    uint64_t entry; /* Of the main program. */
    int statm;
    uint64_t resident_pages; /* As of the last reading of statm; 0 if that failed. */
    uint64_t pages_not_data;
    uint64_t code_kilobytes;
};

/* From a thread's schedstat file. */
struct counters {
    uint64_t cpu_ns;
    uint64_t queued_ns;
    uint64_t dispatches; /* How often it was put on a core. */
};

struct os_thread {
    struct os_process *process;
    os_tid tid;
    void *owner;
    int schedstat;
    int syscall;
    int stat;

    /* As of the last look. */
    struct counters counters;
    uint64_t seen_running_ns;
    bool is_parked; /* It was asleep, so it cannot run without another dispatch. */
    bool was_in_transfer;
    bool has_left_fork; /* It is known not to be a child on its way to exec. */

    /* When it was last in a stop, or asleep in a call whose time-out a stop would start again. */
    struct counters in_call;
    uint64_t way_out_ns; /* The CPU time that it needs to leave; 0 once it has. */

    /* As of the last stop. */
    bool stopped_promptly;
    bool uses_timeouts;      /* Some stop has found it in a call that has one. */
    uint64_t thread_pointer; /* 0 if unknown. */
};

/* Whether an exec has replaced the program that os_process_read_image last found. */
bool process_has_called_exec(const struct os_process *process);

/* Takes every report that the kernel has ready. */
void tracker_collect(struct os_tracker *tracker);

/* Why the thread cannot be read, or with `stops` be traced. Null if nothing lasting is in the way.
 */
MUST_USE struct error *tracker_check_access(const struct os_tracker *tracker, os_pid pid,
                                            os_tid tid, bool stops);

/* Sets wake_fd. Setting it to -1 cannot fail. */
MUST_USE struct error *tracker_also_wake_for(struct os_tracker *tracker, int fd);
