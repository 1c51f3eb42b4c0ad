/* Calls, frames, and the few pieces of hand-written code that have no tables. */
#include "recorder/unwind/aarch64/trace.h"
#include "recorder/unwind/machine_code.h"
#include "recorder/unwind/module.h"

#define SET_SIGRETURN 0xd2801168U    /* mov x8, #139 */
#define CLEAR_LINK 0xd280001eU       /* mov x30, #0 */
#define SET_EXIT 0xd2800ba8U         /* mov x8, #93 */
#define POP_THREAD_START 0xa8c103e1U /* ldp x1, x0, [sp], #16 */
#define PUSH_FOR_LOADER 0xa9bf7bf0U  /* stp x16, x30, [sp, #-16]! */
#define LOADER_STUB_INSTRUCTIONS 4U  /* After that push, up to its jump. */

#define LONGEST_ENTRY_POINT 128U

#define CALL_CLONE 220U
#define CALL_CLONE3 435U

/* From the start of Linux's signal frame to x0 in it. */
#define SIGNAL_REGISTERS_OFFSET 312

static bool is_sigreturn(struct mapping *mapping, uint64_t address)
{
    return trace_fetch(mapping, address) == SET_SIGRETURN &&
           trace_fetch(mapping, address + 4) == AARCH64_SVC;
}

/* An old glibc's entry point has no table. It clears the link register, and makes one call. */
static bool is_in_entry_point(struct mapping *mapping, uint64_t pc)
{
    uint64_t entry = mapping->binary->module ? module_entry(mapping->binary->module) : 0;
    uint64_t address = entry + mapping->bias;
    if (!entry || pc - address > LONGEST_ENTRY_POINT ||
        trace_fetch(mapping, address + 4) != CLEAR_LINK)
        return false;
    for (; address + 4 < pc; address += 4) {
        /* A b or a bl, past which lies another function. */
        if ((trace_fetch(mapping, address) & 0x7c000000) == 0x14000000)
            return false;
    }
    return true;
}

/* musl's clone takes the thread's function off the new stack, calls it, and exits. */
static bool is_in_thread_entry(struct mapping *mapping, uint64_t pc)
{
    return trace_fetch(mapping, pc - 8) == POP_THREAD_START && trace_fetch(mapping, pc) == SET_EXIT;
}

/*
 * The PLT's first stub pushes two words that the loader pops, which following the code would miss.
 * Returns false for other code.
 */
static bool make_loader_stub_rule(struct mapping *mapping, uint64_t pc, struct frame_rule *rule)
{
    for (uint64_t back = 0; back <= LOADER_STUB_INSTRUCTIONS; back++) {
        if (trace_fetch(mapping, pc - 4 * back) != PUSH_FOR_LOADER)
            continue;
        *rule = (struct frame_rule){.kind = RULE_CALL,
                                    .is_derived = true,
                                    .cfa_base = REGISTER_STACK,
                                    .cfa_offset = back ? 16 : 0,
                                    .kept = REGISTERS_PRESERVED};
        frame_rule_save(rule, REGISTER_PC, REGISTER_RETURN, 0, true);
        return true;
    }
    return false;
}

void code_derive_rule(struct mapping *mapping, uint64_t pc, bool is_return,
                      struct frame_rule *rule_ret)
{
    if (is_sigreturn(mapping, pc) || (!is_return && is_sigreturn(mapping, pc - 4))) {
        *rule_ret = (struct frame_rule){.kind = RULE_SIGNAL, .cfa_base = REGISTER_STACK};
        for (int32_t i = 0; i < REGISTER_COUNT; i++)
            frame_rule_save(rule_ret, (unsigned)i, REGISTER_STACK, SIGNAL_REGISTERS_OFFSET + 8 * i,
                            false);
    } else if (is_return && (is_in_entry_point(mapping, pc) || is_in_thread_entry(mapping, pc))) {
        *rule_ret = (struct frame_rule){.kind = RULE_ROOT};
    } else if ((is_return || !make_loader_stub_rule(mapping, pc, rule_ret)) &&
               !trace_to_return(mapping, pc, is_return, rule_ret) &&
               !(is_return && trace_from_prologue(mapping, pc, rule_ret))) {
        *rule_ret = (struct frame_rule){.kind = RULE_NONE};
    }
}

/* It has its parent's link register, and a stack of its own unless it was forked. */
bool code_is_new_thread(struct mapping *mapping, const struct registers *registers)
{
    const uint64_t *values = registers->values;
    return registers->known == REGISTERS_ALL && values[REGISTER_X0] == 0 &&
           (values[REGISTER_X8] == CALL_CLONE3 || values[REGISTER_X8] == CALL_CLONE) &&
           trace_fetch(mapping, values[REGISTER_PC] - 4) == AARCH64_SVC;
}

bool code_is_return_site(struct mapping *mapping, uint64_t address)
{
    return address % AARCH64_INSTRUCTION_SIZE == 0 &&
           (trace_is_call(trace_fetch(mapping, address - 4)) || is_sigreturn(mapping, address));
}

struct frame_extent code_measure_frame(struct mapping *mapping, uint64_t function, uint64_t pc,
                                       const struct frame_rule *rule)
{
    (void)function;
    /* An epilogue that does without the frame pointer gives the size away. */
    struct frame_rule way_out;
    if (!rule->cfa_is_indirect && trace_to_return(mapping, pc, true, &way_out) &&
        way_out.cfa_base == REGISTER_STACK && way_out.cfa_offset >= rule->cfa_offset)
        return (struct frame_extent){(uint32_t)way_out.cfa_offset - (uint32_t)rule->cfa_offset, 0};
    return (struct frame_extent){0, FRAME_UNBOUNDED};
}
