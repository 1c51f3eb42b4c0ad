/*
 * Turning raw frames into frames that name announced functions.
 *
 * An address identifies no code object, since the next one often takes the place of the last, and
 * its name that of the last one's name. A fingerprint does: a hash of the address, of the fields
 * that are announced, and of co_version. Where that is missing (to 3.11), the characters of the
 * name and of the file name stand in for it, and for generated code the line table too.
 */
#pragma once

#include "recorder/python/frames.h"
#include "recorder/python/python.h"
#include "recorder/python/slots.h"

struct code_extent {
    int64_t size;            /* Of the bytecode, in bytes. */
    int64_t first_traceable; /* Likewise. A frame before this has not started, or is a shim. */
};

struct recent_hash {
    uint64_t address;
    uint64_t snapshot;
    uint64_t hash;
};

/* Set the first three members; the rest start as zero. */
struct code_table {
    uint64_t process_id;
    struct buffer *events; /* Borrowed. */
    const char *opcodes;   /* As in struct layout_row. */
    uint64_t snapshot;
    uint64_t announced_bytes;
    struct slots slots;
    VECTOR(struct code_extent) extents; /* By slot. */
    struct recent_hash recent[128];     /* Of code objects and file names. */
};

void code_table_deinit(struct code_table *table);

/*
 * Replaces `out`'s frames, leaving out those that have not started. Takes the fingerprints that are
 * missing, and announces the code objects that are new. False if a frame cannot be true, or if its
 * code object is gone.
 */
MUST_USE bool code_table_resolve(struct code_table *table, const struct reader *reader,
                                 struct raw_python_stack *raw, struct python_stack *out);
