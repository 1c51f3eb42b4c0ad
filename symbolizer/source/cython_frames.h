/*
 * Gives the frames of compiled Cython the names and lines of its source. The lines come from the
 * generated C file, in which a comment heads the code of each. Zero all but `output` to begin.
 */
#pragma once

#include "symbolizer/resolve/cython_names.h"
#include "symbolizer/source/native_sources.h"

struct cython_frames {
    struct source_output *output;
    struct interner paths;                /* Of the C files. */
    VECTOR(struct source_text) generated; /* By path. Empty if it was not found. */
    struct buffer symbol;
    struct buffer name;
    struct buffer function_file;
    struct buffer file;
};

void cython_frames_deinit(struct cython_frames *frames);

/*
 * Takes a place whose name is its symbol, and rewrites it if Cython made it. Its strings are then
 * borrowed until the next call. `symbols` are those that were met in its module.
 */
enum cython_layer cython_frames_translate(struct cython_frames *frames,
                                          const struct interner *symbols,
                                          struct native_place *place);
