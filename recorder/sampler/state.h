/* The sampler's objects. Each joins the core's view of a thing to the capture's. */
#pragma once

#include "recorder/capture/capture.h"
#include "recorder/core/core.h"
#include "recorder/core/heap_ledger.h"
#include "recorder/core/heap_pace.h"
#include "recorder/core/resident_pace.h"
#include "recorder/core/task_pace.h"
#include "recorder/os_heap.h"
#include "recorder/os_quota.h"
#include "recorder/sampler/channel.h"
#include "recorder/sampler/sampler.h"

struct thread {
    struct subject subject; /* First, so that a snapshot's subject leads back here. */
    struct core_thread core;
    struct process *process;
    char *name; /* As last announced. */
    bool has_python_name;
    bool may_be_renamed; /* It has run since its name was read. */
    bool was_refused;    /* Its last stop was. */
    bool wants_stop;     /* It is listed in the sampler's `to_stop`. */
};

/* For --memory. Zeroed for each program. */
struct process_heap {
    struct heap_account account;
    uint64_t first_seen_ns;
    uint64_t resident_peak;
    bool was_examined;  /* For allocators that cannot be seen. */
    bool misses_python; /* The user has been told so. */
};

struct process {
    os_pid pid;
    struct program program;
    struct core_process core;
    VECTOR(struct thread *) threads;
    bool has_uncounted_past; /* It ran before the recording, and its clock is yet to be read. */
    bool has_gone_threads;   /* That are still listed. */
    bool has_lost_first_thread;
    bool may_have_called_exec; /* A thread has vanished since the last look at the first one. */
    uint64_t prepared_round;
    bool owes_poll; /* It has run since it was last polled. */

    struct process_heap heap;
    struct resident_pace resident_pace;
    struct task_pace task_pace;
    bool owes_task_look;       /* It has run since its tasks were last looked at. */
    uint64_t task_look_due_ns; /* When the next look is due even if it does not run; or 0. */

    struct os_quota *quota; /* Null if no limit on CPU time applies. */
    uint64_t quota_read_ns;

    struct error *refusal; /* Why it cannot be read or stopped; null if it can. */
    uint64_t refused_since_ns;
    bool has_warned;
};

struct sampler_heap {
    struct os_heap_link *link; /* Owned. Null without --memory. */
    struct heap_ledger ledger;
    struct heap_pace pace;
    bool drops; /* The writer is too far behind for more samples. */
    uint64_t next_survey_ns;
    uint64_t checked_round;
};

struct sampler {
    const struct sampler_options *options;
    struct os_link *link;
    struct channel *channel;
    struct os_tracker *tracker;
    struct buffer outbox; /* Events that are not in the ring yet. */
    struct sampler_counters counters;
    struct core core;
    struct capturer capture;
    struct sampler_heap heap;

    os_pid root_pid;
    VECTOR(struct process *) processes; /* The root is the first. */
    struct map process_by_pid;
    struct map thread_by_tid;
    struct os_sightings sightings;
    struct map findings;             /* The inspector's, by the id of a subject. */
    VECTOR(struct thread *) to_stop; /* Empty whenever threads are freed. */
    size_t refused_count;            /* Of the processes that the user was or would be told of. */
};
