/*
 * Writes what becomes of sampled allocations. It remembers the living ones, since each epoch must
 * declare them again. A zeroed log is empty. All functions report a lack of memory to the epoch's
 * batch.
 */
#pragma once

#include "recorder/writer/epoch.h"

struct heap_log {
    struct map living;  /* Owned, by id. */
    uint64_t latest_ns; /* Of any change. */
};

void heap_log_deinit(struct heap_log *log);

/* Where an allocation was made. */
struct heap_origin {
    uint64_t process;
    uint64_t thread;     /* Its id in the file. */
    uint64_t thread_key; /* And the sampler's. */
    uint32_t stack;
    uint32_t tag_set;
};

void heap_log_allocate(struct heap_log *log, struct heap_origin origin,
                       const struct allocation_event *event, uint64_t time_ns, struct epoch *epoch);
void heap_log_free(struct heap_log *log, const struct free_event *event, uint64_t time_ns,
                   struct epoch *epoch);
void heap_log_end_process(struct heap_log *log, uint64_t process, uint64_t time_ns,
                          struct epoch *epoch);

/* Declares a living allocation in a new epoch. The keys of `threads` are those that live. */
void heap_log_carry(struct heap_log *log, uint64_t id, const struct map *threads,
                    struct epoch *epoch, const struct epoch *earlier);
