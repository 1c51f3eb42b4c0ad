/*
 * Names the code that one process makes at run time. It follows what the process publishes, in a
 * perf map, a jitdump file or the GDB JIT interface, and declares the parts that samples hit.
 */
#pragma once

#include "recorder/unwind/target.h"
#include "recorder/writer/epoch.h"
#include "recorder/writer/gdb_jit.h"

/* An address that has a frame. */
struct jit_hit {
    uint64_t address;
    uint32_t mapping_id;
    uint32_t symbol; /* Its index + 1; 0 without a name. */
};

/* Zeroed but for the first three members, it is ready. */
struct jit_names {
    os_pid pid;
    os_pid own_pid;
    const struct address_space *space; /* Borrowed. */

    struct target_user user;
    uint64_t perf_map_offset; /* Up to which the file was read. */
    uint64_t jitdump_offset;
    struct buffer jitdump_path; /* Empty without one. */
    struct gdb_jit gdb;
    struct symbol_list list;

    bool is_in_use;               /* A sample had such code since the last update. */
    uint32_t epoch;               /* Of the hits, and of `declared_objects`. */
    VECTOR(struct jit_hit) fresh; /* Since the last update. */
    VECTOR(struct jit_hit) known; /* By address. */
    size_t symbols_seen;          /* By the known hits. */
    struct map declared_objects;  /* Its keys are a symbol and a mapping id. */
};

void jit_names_deinit(struct jit_names *names);

/* Tells of a file that the process has mapped as code. */
void jit_names_note_file(struct jit_names *names, const char *path);

/* Tells of a frame that is new in the batch. */
void jit_names_note(struct jit_names *names, uint64_t address, uint32_t mapping_id,
                    struct epoch *epoch);

/*
 * Declares the names of the new frames. A mapping in which an older frame has got another name
 * loses its id, so that its frames are made anew.
 */
void jit_names_update(struct jit_names *names, struct epoch *epoch);
