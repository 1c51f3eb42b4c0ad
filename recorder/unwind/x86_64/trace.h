/*
 * Follows a function's paths, with symbols for the values that the registers had at the start.
 * Every path of a function leaves the stack as it found it, so any one tells where the caller is.
 */
#pragma once

#include "recorder/unwind/machine_code.h"
#include "recorder/unwind/x86_64/instruction.h"

struct instruction trace_decode(struct mapping *mapping, uint64_t address);

/* Finds a path from `pc` to the function's return. False if there is none that a rule can express.
 */
MUST_USE bool trace_to_return(struct mapping *mapping, uint64_t pc, bool is_return,
                              struct frame_rule *rule_ret);

/*
 * For a return address in a function that never returns, such as exit. Tries each place before `pc`
 * where a function may start. False unless all those that lead to `pc` agree on the frame's size.
 */
MUST_USE bool trace_from_prologue(struct mapping *mapping, uint64_t pc,
                                  struct frame_rule *rule_ret);

/* Measures the frame at `pc` by following all paths from the function's start. */
struct frame_extent trace_from_entry(struct mapping *mapping, uint64_t function, uint64_t pc);
