/*
 * What the unwinder learns from instructions, where tables or registers are missing. Each
 * architecture implements this in its own folder. Addresses are run-time ones, in a prepared
 * mapping.
 */
#pragma once

#include "recorder/unwind/frame_rule.h"
#include "recorder/unwind/mapping.h"

/* Works out the rule at `pc` from the code that follows it. RULE_NONE unless that is certain. */
void code_derive_rule(struct mapping *mapping, uint64_t pc, bool is_return,
                      struct frame_rule *rule_ret);

/* Whether these are the registers of a new thread that has not yet left the call that made it. */
bool code_is_new_thread(struct mapping *mapping, const struct registers *registers);

/* Whether a function may return there: a call comes before it, or it ends a signal handler. */
bool code_is_return_site(struct mapping *mapping, uint64_t address);

/*
 * For a sleeper in a leaf function, whose return address is in a register that is not known. Adds
 * that to the registers, if the code and the stack leave no doubt.
 */
bool code_recover_link_register(const struct address_space *space, const struct frame_rule *rule,
                                struct stack_reader reader, struct registers *registers);

/* The frame pointer lies from `least` to `least + slack` bytes above the stack pointer. */
struct frame_extent {
    uint32_t least;
    uint32_t slack;
};

/* The slack of a frame that grows at run time, or that could not be measured. */
#define FRAME_UNBOUNDED (1U << 20)

/* Measures the frame at `pc`, whose rule needs the frame pointer. `function` is its start, or 0. */
struct frame_extent code_measure_frame(struct mapping *mapping, uint64_t function, uint64_t pc,
                                       const struct frame_rule *rule);
