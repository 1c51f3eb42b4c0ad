/*
 * Saves the lines of the Python functions that were sampled. A file gives text only if it has the
 * bytes that rec saw, and all the code that names it fits them. A zeroed collection is empty.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "symbolizer/source/source_file.h"

struct python_code {
    uint32_t file; /* An id of `files`. */
    uint32_t id;   /* Of `packed`. */
    uint32_t pid;  /* Of a process that ran it. */
    bool was_loaded;
    VECTOR(uint32_t) sampled_lines;
};

struct python_sources {
    struct interner files;
    struct interner packed; /* Raw__Function, which has to outlive its epoch. */
    VECTOR(struct python_code) codes;
    struct map seen_lines; /* A code and a line. */
    bool failed;           /* Out of memory. */
};

void python_sources_deinit(struct python_sources *sources);

/* A number for the code, or 0 if it has no file. The next two accept 0. */
uint32_t python_sources_add_code(struct python_sources *sources, const Raw__Function *function,
                                 uint32_t pid);
void python_sources_add_line(struct python_sources *sources, uint32_t code, uint32_t line);

/* Tells that the code was called by no Python function, or by one that is a loader. */
void python_sources_note_loaded(struct python_sources *sources, uint32_t code);

/* Whether the function is the one through which `import` or `python -m` runs a file. */
bool python_is_loader(const Raw__Function *function);

/* Nothing can be added afterwards. */
void python_sources_write(struct python_sources *sources, struct source_output *output);
