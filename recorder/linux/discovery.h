/* Finds new threads and child processes by looking, since nothing is traced between samples. */
#pragma once

#include "formats/base/map.h"
#include "recorder/linux/procfs.h"
#include "recorder/os.h"

/* A process that is recorded. Its pid alone does not identify it, since pids are reused. */
struct member {
    os_pid pid;
    uint64_t start_time; /* 0 until it has been read. */
    int stat_fd;

    /* A child that it has made in order to be traced, if any, and when that was first seen. */
    os_pid helper_pid;
    uint64_t helper_seen_ns;
};

struct discovery {
    bool follows_children;
    os_pid writer_pid;
    os_pid sampler_pid;
    bool adopts_orphans;       /* The sampler's own children are recorded. */
    size_t *spare_fds;         /* Borrowed. */
    struct map members;        /* By pid. Owned. */
    struct os_sightings found; /* And not yet handed on. */
    int loadavg_fd;
    uint32_t last_id;        /* The newest id that was looked at; 0 if the system does not say. */
    VECTOR(uint32_t) unseen; /* Ids that were given out, but were not in /proc yet. */
    uint64_t births_noted_ns;
    uint64_t next_survey_ns;
    bool has_gaps;     /* Something may have been missed, which the next survey will find. */
    unsigned runnable; /* Threads on the whole system, at the last look. */
};

void discovery_init(struct discovery *discovery, bool follows_children, os_pid writer_pid,
                    size_t *spare_fds);
void discovery_deinit(struct discovery *discovery);

/* Makes the process a member. With `has_past`, it may have threads and children already. */
void discovery_add_root(struct discovery *discovery, os_pid pid, bool has_past);
void discovery_drop(struct discovery *discovery, struct member *member);

/* Makes the next look report every thread again. */
void discovery_survey_soon(struct discovery *discovery);

/* See os_tracker_discover and os_tracker_note_births. */
void discovery_look(struct discovery *discovery, bool thorough, struct os_sightings *sightings);
void discovery_note_births(struct discovery *discovery, uint64_t now_ns);

/* Reads its first thread's stat file. False if it is gone, even if another has its pid by now. */
MUST_USE bool discovery_read_stat(struct discovery *discovery, struct member *member,
                                  struct procfs_line *stat_ret);
bool discovery_is_alive(struct discovery *discovery, struct member *member);

/* Asks about the ids that are new since the last look. False if there was nothing to ask. */
bool discovery_catch_up(struct discovery *discovery);

/*
 * Whether the process is about to trace itself, as LeakSanitizer and crash reporters do. That would
 * fail for any thread that we trace. Catch up first.
 */
bool discovery_expects_tracer(const struct member *member);
