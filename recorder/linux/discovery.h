/* Finds new threads and child processes by looking, since nothing is traced between samples. */
#pragma once

#include "formats/base/map.h"
#include "recorder/os.h"

struct discovery {
    bool follows_children;
    os_pid writer_pid;
    os_pid sampler_pid;
    bool adopts_orphans; /* The sampler's own children are recorded. */
    struct map members;  /* The recorded pids, as keys. */
    int loadavg_fd;
    uint32_t last_id;        /* The newest id that was looked at. */
    VECTOR(uint32_t) unseen; /* Ids that were given out, but were not in /proc yet. */
    uint64_t next_survey_ns;
    unsigned runnable; /* Threads on the whole system, at the last look. */
};

void discovery_init(struct discovery *discovery, bool follows_children, os_pid writer_pid);
void discovery_deinit(struct discovery *discovery);

/* See os_tracker_discover. */
void discovery_look(struct discovery *discovery, bool thorough, struct os_sightings *sightings);
