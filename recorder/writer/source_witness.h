/* Notes which text a function's file had while the process ran. symb saves the text itself. */
#pragma once

#include "formats/object/source_proof.h"
#include "recorder/writer/source_access.h"

/* A zeroed witness is ready. */
struct source_witness {
    struct witnessed_file {
        uint64_t version;
        bool is_trusted; /* It could be read, and is known to hold what was loaded. */
        struct source_key key;
    } recent[1024];
    struct buffer path;
    struct source_proof proof;
};

void source_witness_deinit(struct source_witness *witness);

/* Sets the function's `source_` fields, which borrow from the witness until its next use. */
void source_witness_attest(struct source_witness *witness, struct source_access *access,
                           Raw__Function *function);
