/* Walks a snapshot's native stack. Where it cannot be sure of the caller, it stops. */
#pragma once

#include "recorder/unwind/mapping.h"
#include "recorder/unwind/native_stack.h"

void native_stack_deinit(struct native_stack *stack);

/*
 * Replaces `stack`, and prepares the mappings that it meets. For a complete stack *root_ret is the
 * end of the highest memory that was needed. False when out of memory.
 */
MUST_USE bool unwind_snapshot(const struct address_space *space,
                              const struct snapshot_event *snapshot, uint64_t time_ns,
                              struct native_stack *stack, uint64_t *root_ret);
