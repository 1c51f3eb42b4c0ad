/* The result of unwinding a snapshot, on any system. */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"

struct native_frame {
    uint64_t pc;
    uint64_t stack_start; /* The frame's part of the stack: from its stack pointer, */
    uint64_t stack_end;   /* up to its caller's. Equal to the start if the caller is unknown. */
    bool is_return;       /* pc is a return address, not the instruction about to run. */
};

struct native_stack {
    VECTOR(struct native_frame) frames; /* Leaf first. Each pc lies in a known mapping. */
    VECTOR(struct mapping *) mappings;  /* Borrowed: that mapping, for each frame. */
    bool is_complete;                   /* It reached the thread's entry. */
    uint64_t unknown_pc; /* Nonzero if it ended at this pc, which is in no mapping. */
};
