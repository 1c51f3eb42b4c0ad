/* Follows aarch64 code that has no unwind tables to where it returns. */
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
