/* Walking a thread state's chain of frames into raw records. No code object is read here. */
#pragma once

#include "formats/base/vector.h"
#include "recorder/python/thread_states.h"

/* Of a deeper stack, half of this many frames are kept from each end. */
#define MAX_PYTHON_FRAMES 16384U

struct raw_python_frame {
    uint64_t code;        /* The code object; 0 stands for the frames left out of a deep stack. */
    uint64_t fingerprint; /* Of that code object (code_table.h), or 0 if it is yet to be taken. */
    int64_t offset;       /* In bytes from the start of the bytecode; negative before the start. */
    uint64_t anchor;      /* As in struct python_frame. */
    uint64_t address;     /* Of the frame itself. */
    uint64_t previous;    /* Its link, which may lead to an entry frame. */
    bool is_generator;    /* From 3.11. */
    bool is_jitted;       /* From 3.14: a trace from CPython's JIT runs it. */
    bool is_idle;         /* To 3.10: it is yet to start, suspended or finished. */
    bool is_unstarted;    /* From 3.11. This and the next are set by code_table_resolve. */
    bool is_shim;         /* From 3.13: the frame between a constructor's call and __init__. */
};

struct raw_python_stack {
    VECTOR(struct raw_python_frame) frames; /* Leaf first. */
};

/* What one walk of a thread leaves for the next. Starts as zero. */
struct frames_hint {
    uint64_t outermost_cframe;
};

/*
 * Appends the state's frames, without entry frames. False if the chain is torn. Unless the thread
 * `is_held`, the state is older than the frames, and does not tell which of them are alive.
 */
MUST_USE bool frames_walk(const struct reader *reader, const struct thread_state *state,
                          bool is_held, struct frames_hint *hint, struct raw_python_stack *out);

/* One frame as it is now, without an anchor. */
MUST_USE bool frames_read_one(const struct reader *reader, uint64_t address,
                              struct raw_python_frame *frame_ret);
