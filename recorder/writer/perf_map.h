/* Follows the file in which a process names the code that it makes, and declares what is hit. */
#pragma once

#include "recorder/unwind/target.h"
#include "recorder/writer/epoch.h"
#include "recorder/writer/symbol_list.h"

/* An address that has a frame. */
struct jit_hit {
    uint64_t address;
    uint32_t mapping_id;
    uint32_t symbol; /* Its index + 1; 0 without a name. */
};

/* Zeroed but for the pids, it is ready. */
struct perf_map {
    os_pid pid;
    os_pid own_pid;
    struct target_user user;
    uint64_t read_bytes;
    struct symbol_list list; /* In the file's order. */

    bool is_in_use;               /* A sample had such code since the last update. */
    uint32_t epoch;               /* Of the hits. */
    VECTOR(struct jit_hit) fresh; /* Since the last update. */
    VECTOR(struct jit_hit) known; /* By address. */
    size_t symbols_seen;          /* By the known hits. */
};

void perf_map_deinit(struct perf_map *map);

/* Reads what was added to the file. */
void perf_map_read(struct perf_map *map);

/* Tells of a frame that is new in the batch. */
void perf_map_note(struct perf_map *map, uint64_t address, uint32_t mapping_id,
                   struct epoch *epoch);

/*
 * Declares the names of the new frames. A mapping in which an older frame has got another name
 * loses its id, so that its frames are made anew.
 */
void perf_map_update(struct perf_map *map, struct epoch *epoch);
