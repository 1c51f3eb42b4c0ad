/* The table of layouts: one row for each version and ABI, and another where a release moved a
 * field. */
#pragma once

#include "recorder/python/layout.h"
#include "recorder/python/target.h"

struct layout_row {
    struct python_layout layout;
    /* A character for each opcode: '0', or 'A' for a call, plus the cache entries that follow. */
    const char *opcodes;
    /* From 3.13: where in _Py_DebugOffsets each member stands, or 0. */
    struct python_layout published;
};

/* In rising order of version. Each system has its own. */
extern const struct layout_row layout_rows[];
extern const size_t layout_row_count;

/* For a PY_VERSION_HEX: the first row of its series that is not older, else the last; or null. */
const struct layout_row *layout_find(uint32_t version, bool is_free_threaded);

/* Before 3.13, the row whose _PyRuntime has about this size, or null. */
const struct layout_row *layout_find_by_runtime_size(uint64_t size);

/*
 * The row's layout, corrected by the table at the start of _PyRuntime where there is one. False if
 * that table describes an ABI that the row does not.
 */
MUST_USE bool layout_load(const struct layout_row *row, const struct target *target,
                          uint64_t runtime, struct python_layout *layout_ret);

/* Readers copy the start of a thread state, frame or code object into a buffer of this size. */
#define LAYOUT_MAX_SPAN 512

/* How many bytes of each hold all the fields that are read. */
size_t layout_thread_span(const struct python_layout *layout);
size_t layout_frame_span(const struct python_layout *layout);
