/*
 * A process's executable mappings, as the writer has been told them.
 *
 * The writer unwinds long after a snapshot, when a library may have given way to another at its
 * address. So each library that a snapshot points into is checked while the thread is still held.
 */
#pragma once

#include "recorder/space/memory_view.h"

#define CODE_FILTER_WORDS 512U

struct code_range {
    struct os_mapping mapping;
    struct os_witness witness;
    uint64_t seen_ns;
    uint64_t checked; /* The number of the last check that covered it. */
    bool is_replaced;
    bool was_searched; /* For an interpreter. */
};

/* A zeroed one is empty. */
struct code_map {
    VECTOR(struct code_range) ranges; /* By address. */
    uint64_t
        filter[CODE_FILTER_WORDS]; /* Rules out most addresses that are in no witnessed range. */
    uint64_t checks;
    uint64_t checked_ns; /* The time of the snapshot being checked. */
    uint64_t refreshed_ns;
    bool is_doubtful; /* It should be read again soon. */
    bool has_unloaded;
};

/* Leaves it empty and usable. */
void code_map_deinit(struct code_map *map);

/* Reads the mappings again, and announces what changed. */
void code_map_refresh(struct code_map *map, struct os_process *process, uint64_t process_id,
                      struct buffer *events);

/* Stops checking the file at this base. */
void code_map_trust(struct code_map *map, uint64_t base);

struct code_range *code_map_find(const struct code_map *map, uint64_t address);

/* Starts the check of a snapshot that was taken at this time. */
void code_map_begin_check(struct code_map *map, uint64_t time_ns);

/* False if any of these aligned words points into a library that is no longer there, or was first
 * seen after the snapshot. */
MUST_USE bool code_map_check(struct code_map *map, struct memory_view *view, const void *words,
                             size_t size);

bool witness_holds(const struct os_witness *witness, struct memory_view *view);
