/* Places a snapshot's Python frames among its native ones, without knowing any function's name. */
#pragma once

#include "formats/base/vector.h"
#include "formats/raw/sample_block.h"
#include "recorder/event.h"
#include "recorder/unwind/native_stack.h"

enum merged_kind {
    MERGED_NATIVE,
    MERGED_PYTHON,
    MERGED_MARKER,
};

struct merged_frame {
    enum merged_kind kind;
    uint32_t index; /* Into the native or the Python frames, or an enum raw_marker. */
};

struct merged_stack {
    VECTOR(struct merged_frame) frames; /* Root first. */
};

/*
 * Replaces `out` with all the native and all the Python frames, both given leaf first, and markers
 * for what is missing: the gap of an incomplete native stack, PYTHON_FRAME_GAP, frames that cannot
 * be placed. `interpreter` is null without Python; `native` is null where native frames are not
 * recorded. The result is never empty. False when out of memory.
 */
MUST_USE bool python_merge(const struct interpreter_event *interpreter,
                           const struct native_stack *native, const struct python_frame *python,
                           size_t python_count, struct merged_stack *out);
