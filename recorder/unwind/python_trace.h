/*
 * What the machine code of a trace from CPython's JIT says about the bytecode that it runs. Each
 * architecture implements this in its own folder. Addresses are run-time ones, in a prepared
 * mapping.
 */
#pragma once

#include "recorder/unwind/mapping.h"

/* Byte offsets in the bytecode. The running instruction is one from the first to the last. */
struct bytecode_span {
    uint64_t first;
    uint64_t last;
};

/* `frame` is the jitted frame that the trace runs. False if the code does not tell. */
MUST_USE bool python_trace_find_span(struct mapping *mapping, uint64_t pc,
                                     const struct python_frame *frame,
                                     struct bytecode_span *span_ret);
