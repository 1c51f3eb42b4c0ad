/* What the sampler knows, for the files of this folder. */
#pragma once

#include "formats/base/map.h"
#include "recorder/os_probe.h"
#include "recorder/python/python.h"
#include "recorder/sampler/channel.h"
#include "recorder/sampler/sampler.h"
#include "recorder/space/code_map.h"

struct thread {
    uint64_t id;
    os_tid tid;
    struct process *process;
    struct os_thread *os;
    struct python_thread *python;
    struct read_plan plan;
    char *name; /* As last announced. */
    bool has_python_name;
    bool has_moved; /* Since its name was last read. */

    /* What its events have accounted for so far. */
    uint64_t told_until_ns;
    uint64_t told_cpu_ns;
    uint64_t told_queued_ns;

    /* As of the last look. */
    uint64_t cpu_ns;
    uint64_t queued_ns;
    bool looked_asleep;
    uint64_t asleep_since_ns; /* 0 unless it sleeps in the stack that was last sent. */
    uint64_t next_look_ns;

    uint64_t next_stop_ns; /* Its holds so far are paid for at this time. */
    unsigned torn_in_a_row;
    unsigned unsampled_looks; /* Found it running, since its last snapshot. */
    bool is_out_of_sight;     /* So many that its time is written off. */
    bool is_sampled;          /* At least once. */
    bool is_gone;

    /* Where the probe samples it. */
    struct probe_orders *orders; /* Borrowed from the probe; null if it is not watched. */
    uint64_t steady_since_ns;    /* Its timer has had the full period since then. */
    int64_t wall_balance_ns;     /* The time that has passed, less what its snapshots stand for. */
    unsigned unsent_samples;     /* Since its last snapshot. */
    unsigned missed_in_a_row;
    uint64_t last_miss_ns;
    bool has_old_orders;
    bool wants_stop;
};

struct process {
    uint64_t id; /* 0 while no program of it is announced. */
    os_pid pid;
    struct os_process *os;
    struct os_image image;
    struct code_map code;
    struct python *python;
    uint64_t python_base;
    VECTOR(struct thread *) threads;
    uint64_t prepared_round;
    uint64_t next_search_ns; /* For a mapping that holds an unknown address. */
    bool has_replaced_image;
    bool is_refused; /* The user has been told why. */
    bool is_paused;
    bool owes_poll;
    uint64_t next_poll_ns;
    bool has_moved; /* Since the last upkeep. */

    uint64_t clock_ns;     /* Its CPU time, as last read. */
    uint64_t seen_cpu_ns;  /* What looks at its threads have explained of that. */
    uint64_t known_gap_ns; /* What they never will: the last moments of threads that ended. */
    uint64_t next_clock_ns;

    /* Long sleepers are looked at in turns, unless the process is restless. */
    bool skips_sleepers;
    uint64_t last_sweep_ns;
    uint64_t next_sweep_ns;
    uint64_t restless_until_ns;

    uint64_t next_upkeep_ns;
    uint64_t upkeep_interval_ns;
    uint64_t upkeep_allowed_ns; /* Not sooner than this, given what it cost. */

    /* What the probe copies for every thread, because a reading once missed it. */
    struct memory_range probe_ranges[PROBE_MAX_RANGES];
    size_t probe_ranges_learnt;
};

struct sampler {
    const struct sampler_options *options;
    struct os_link *link;
    struct channel *channel;
    struct os_tracker *tracker;
    struct os_probe *probe; /* Null unless the capture is `bpf`. */
    uint64_t probe_period_ns;
    uint64_t round_period_ns;
    struct buffer outbox; /* Events that are not in the ring yet. */
    struct sampler_counters counters;

    VECTOR(struct process *) processes;
    struct map process_by_pid;
    struct map thread_by_tid;
    os_pid root_pid;
    uint64_t last_process_id;
    uint64_t last_thread_id;
    uint64_t accounted_cpu_ns; /* Of all processes. */
    uint64_t past_cpu_ns; /* What they and their ended children had used before rec attached. */

    uint64_t round_ns; /* When this round began, */
    uint64_t last_round_ns;
    size_t sleepers;        /* and how many threads slept in the last. */
    uint64_t last_stir_ns;  /* The last round that found a thread new, or other than probed. */
    uint64_t last_birth_ns; /* The last, other than the first, that found one new. */

    /* Kept between snapshots, so that nothing is allocated while a thread is held. */
    struct os_sightings sightings;
    VECTOR(struct thread *) runners;
    VECTOR(os_tid) to_stop; /* Whose stacks the probe could not copy. */
    struct memory_view *view;
    struct buffer stack_copies[2];
    struct python_stack python_stack;
};
