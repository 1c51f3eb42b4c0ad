/* Turns a snapshot into a stack id: unwinds, merges and interns. */
#pragma once

#include "recorder/python/merge.h"
#include "recorder/writer/process.h"

/* The most frames in a stack. A deeper one keeps both ends, around a marker. */
#define STACK_MOST_FRAMES 32768U

/* Storage that is used again for each snapshot. A zeroed builder is ready. */
struct stack_builder {
    struct native_stack native;
    struct merged_stack merged;
};

void stack_builder_deinit(struct stack_builder *builder);

struct built_stack {
    uint32_t id;
    uint32_t markers;    /* Bit N is set if it has the enum raw_marker N. */
    uint64_t root;       /* Where the native stack ended; 0 unless it was unwound whole. */
    uint64_t unknown_pc; /* As in the native stack. */
    bool is_greenlet;    /* It begins at a greenlet's entry. */
};

/*
 * The stack of an allocation ends with the allocator's caller, without the frames of the library
 * that sampled it. Reports a lack of memory to the epoch's batch.
 */
struct built_stack stack_build(struct stack_builder *builder, struct process *process,
                               const struct snapshot_event *snapshot, bool is_allocation,
                               uint64_t time_ns, struct epoch *epoch);
