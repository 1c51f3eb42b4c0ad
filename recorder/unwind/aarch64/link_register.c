/*
 * The caller of a sleeping leaf function has its frame record just above the leaf's frame, as gcc
 * lays frames out. The record holds the caller's own return address, and the call before that names
 * the caller. If it calls the leaf in exactly one place, and its table agrees on where the record
 * lies, then that place is the link register. Without tables, as in musl, the code is followed.
 */
#include "formats/object/aarch64_code.h"
#include "recorder/unwind/aarch64/trace.h"
#include "recorder/unwind/machine_code.h"
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"

#define LONGEST_CALLER (16U << 10)
#define LONGEST_LEAF 512U

/* Null unless the address is in a file's code. */
static struct mapping *find_module(const struct address_space *space, uint64_t address)
{
    struct mapping *mapping = address_space_find(space, address);
    bool is_ready = mapping && (mapping->is_prepared || mapping_prepare(mapping));
    return is_ready && mapping->binary->module ? mapping : NULL;
}

static uint64_t find_function(const struct mapping *mapping, uint64_t address)
{
    return module_find_function(mapping->binary->module, address - mapping->bias) + mapping->bias;
}

/* The function that a bl at the address calls, directly or through the PLT; or 0. */
static uint64_t find_callee(struct mapping *mapping, uint64_t address)
{
    uint32_t instruction = trace_fetch(mapping, address);
    if ((instruction & 0xfc000000) != 0x94000000)
        return 0;
    uint64_t callee = trace_branch_target(instruction, address);
    uint8_t stub[12];
    size_t size = mapping_read_code(mapping, callee, stub, sizeof(stub));
    uint64_t slot = aarch64_stub_slot(cursor_over(stub, size), callee);
    return !slot || target_read_memory(mapping->pid, slot, &callee, sizeof(callee)) ? callee : 0;
}

/* The return address of the function's only call to `callee`, or 0. */
static uint64_t find_only_call(struct mapping *mapping, uint64_t function, uint64_t callee)
{
    uint64_t found = 0;
    for (uint64_t at = function; find_function(mapping, at) == function; at += 4) {
        bool calls = find_callee(mapping, at) == callee;
        if ((calls && found) || at - function > LONGEST_CALLER)
            return 0;
        found = calls ? at + 4 : found;
    }
    return found;
}

/* A leaf without a table, whose start is therefore not known. */
struct leaf_search {
    struct mapping *caller;
    struct mapping *leaf;
    uint64_t pc;
};

static bool calls_leaf(const void *context, uint64_t address)
{
    const struct leaf_search *search = context;
    uint64_t callee = find_callee(search->caller, address);
    return search->pc - callee <= LONGEST_LEAF &&
           trace_reaches_as_leaf(search->leaf, callee, search->pc);
}

static bool returns_to(struct mapping *mapping, struct stack_reader reader, uint64_t pc,
                       uint64_t record, uint64_t return_address)
{
    struct frame_rule rule = {0};
    struct registers frame = {
        .values = {[REGISTER_STACK] = record, [REGISTER_FRAME] = record},
        .known = REGISTER_BIT(REGISTER_STACK) | REGISTER_BIT(REGISTER_FRAME),
    };
    struct registers caller;
    module_find_rule(mapping->binary->module, pc - 1 - mapping->bias, true, &rule);
    if (rule.kind == RULE_NONE)
        code_derive_rule(mapping, pc, true, &rule);
    return rule.kind == RULE_CALL && frame_rule_apply(&rule, &reader, &frame, &caller) &&
           caller.values[REGISTER_PC] == return_address;
}

bool code_recover_link_register(const struct address_space *space, const struct frame_rule *rule,
                                struct stack_reader reader, struct registers *registers)
{
    uint64_t pc = registers->values[REGISTER_PC];
    uint64_t record = registers->values[REGISTER_STACK] + (uint64_t)rule->cfa_offset;
    uint64_t outer_pc;
    if (rule->cfa_base != REGISTER_STACK || registers_know(registers, REGISTER_RETURN) ||
        !stack_read(&reader, record + 8, &outer_pc))
        return false;
    outer_pc = ARCH_PLAIN_ADDRESS(outer_pc);
    struct mapping *leaf = find_module(space, pc);
    struct mapping *outer = find_module(space, outer_pc - 4);
    uint64_t function = outer ? find_callee(outer, outer_pc - 4) : 0;
    struct mapping *caller = find_module(space, function);
    if (!leaf || !caller)
        return false;
    struct leaf_search search = {caller, leaf, pc};
    uint64_t link = rule->is_derived ? trace_find_only_call(caller, function, calls_leaf, &search)
                                     : find_only_call(caller, function, find_function(leaf, pc));
    if (!link || !returns_to(caller, reader, link, record, outer_pc))
        return false;
    registers->values[REGISTER_RETURN] = link;
    registers->values[REGISTER_FRAME] = record;
    registers->known |= REGISTER_BIT(REGISTER_RETURN) | REGISTER_BIT(REGISTER_FRAME);
    return true;
}
