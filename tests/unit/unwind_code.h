/* What test_unwind.c needs of an architecture, whose folder also has `without_tables`. */
#pragma once

#include "recorder/unwind/frame_rule.h"
#include "recorder/unwind/mapping.h"

/* Moves past one instruction, and says whether it was a call. */
bool pass_instruction(struct mapping *mapping, uint64_t *pc);

/* The rule at a return address, from the code that follows it. */
bool derive_from_epilogue(struct mapping *mapping, uint64_t pc, struct frame_rule *rule_ret);
