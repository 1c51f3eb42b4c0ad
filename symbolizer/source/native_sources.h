/*
 * Saves the lines of the native functions that were sampled. Debug information has no digest of its
 * source and can name any file. So text comes only for a binary that rec saw on this very machine,
 * from a source file that is no newer than it and has the function's name where it is declared.
 * A zeroed collection is empty.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/object/file_facts.h"
#include "symbolizer/source/source_file.h"

/* One frame. The strings are borrowed for the call. */
struct native_place {
    const struct file_facts *binary; /* Null unless rec saw this file. It must outlive the write. */
    const char *name;
    const char *function_file;
    uint32_t first_line;
    const char *file;
    uint32_t line;
};

struct native_sources {
    struct interner strings;
    VECTOR(struct native_claim) claims;
    bool failed; /* Out of memory. */
};

void native_sources_deinit(struct native_sources *sources);

void native_sources_add(struct native_sources *sources, const struct native_place *place);

/* Leaves out the files that `written` has. */
void native_sources_write(struct native_sources *sources, const struct interner *written,
                          struct source_output *output);
