/* Follows aarch64 code that has no unwind tables. */
#pragma once

#include "recorder/unwind/frame_rule.h"
#include "recorder/unwind/mapping.h"

/* The instruction at a run-time address; or 0, which is not one. */
uint32_t trace_fetch(struct mapping *mapping, uint64_t address);

/* bl, or any kind of blr. */
bool trace_is_call(uint32_t instruction);

/* Where a b or bl at that address goes. */
uint64_t trace_branch_target(uint32_t instruction, uint64_t address);

/* The rule that the first way out of the function implies. False if none is found. */
MUST_USE bool trace_to_return(struct mapping *mapping, uint64_t pc, bool is_return,
                              struct frame_rule *rule_ret);

/* For a return address in a function that never returns, such as exit. */
MUST_USE bool trace_from_prologue(struct mapping *mapping, uint64_t pc,
                                  struct frame_rule *rule_ret);

/* Whether the function gets to `pc`, itself or by a jump, with its return address still in x30. */
bool trace_reaches_as_leaf(struct mapping *mapping, uint64_t function, uint64_t pc);

/* Is given the address of a call. */
typedef bool trace_filter(const void *context, uint64_t address);

/* The return address of the function's only call that the filter accepts, or 0. */
uint64_t trace_find_only_call(struct mapping *mapping, uint64_t function, trace_filter *is_wanted,
                              const void *context);
