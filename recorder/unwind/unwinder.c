/*
 * A frame's rule comes from its module's tables, or else from its code (machine_code.h), in which
 * case the caller that it gives is checked.
 *
 * A sleeper comes without its frame pointer. Some callee has usually saved it; if none has, it is
 * worked out. The stack is full of records that earlier calls left behind and that still lead to
 * the root, so merely finding one proves nothing. Instead the function's code says how far
 * above the stack pointer its record lies. Of a frame that grows at run time it cannot say, and the
 * stack ends there.
 */
#include "recorder/unwind/unwinder.h"

#include "formats/base/duration.h"
#include "recorder/unwind/machine_code.h"
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"

#define MOST_FRAMES (1U << 20)
#define MOST_SIGNAL_FRAMES 256U
#define MOST_SLACK 128U

/* How long code made at run time is taken to stay the same. */
#define JIT_RULES_NS NS_PER_S

enum outcome {
    OUTCOME_GOES_ON,
    OUTCOME_ROOT,
    OUTCOME_LOST,
    OUTCOME_NEEDS_FRAME_POINTER,
    OUTCOME_NO_MEMORY,
};

struct walk {
    const struct address_space *space;
    uint64_t time_ns;
    struct native_stack *stack;
    struct stack_reader reader;
    unsigned signal_frames;

    /* Of the last frame in the stack. */
    struct registers registers;
    struct mapping *mapping;
    bool is_return;
};

void native_stack_deinit(struct native_stack *stack)
{
    vector_deinit(&stack->frames);
    vector_deinit(&stack->mappings);
}

/* What was learned of a process that has ended is the best there will be. */
static void expire_jit_rules(struct mapping *mapping, uint64_t address, uint64_t time_ns)
{
    struct binary *binary = mapping->binary;
    uint8_t byte;
    if (time_ns < binary->rules.expiry_ns)
        return;
    if (target_read_memory(mapping->pid, address, &byte, 1)) {
        rule_cache_deinit(&binary->rules);
        binary_outdate_code(binary);
    }
    binary->rules.expiry_ns = time_ns + JIT_RULES_NS;
}

/* Null if the address is not code. Running out of memory leaves the mapping unprepared. */
static struct mapping *find_code(const struct walk *walk, uint64_t address)
{
    struct mapping *mapping = walk->mapping;
    if (mapping && mapping_contains(mapping, address))
        return mapping;
    mapping = address_space_find(walk->space, address);
    if (mapping && (mapping->is_prepared || mapping_prepare(mapping)) && !mapping->binary->module)
        expire_jit_rules(mapping, address, walk->time_ns);
    return mapping;
}

/* Code made at run time may have been added to a page since it was copied. */
static void refresh_code(struct mapping *mapping)
{
    if (!mapping->binary->module)
        binary_outdate_code(mapping->binary);
}

/* Borrowed from the cache or from `storage`. */
static const struct frame_rule *find_rule(const struct walk *walk, struct frame_rule *storage)
{
    struct binary *binary = walk->mapping->binary;
    uint64_t pc = walk->registers.values[REGISTER_PC];
    uint64_t address = pc - walk->is_return - walk->mapping->bias;
    const struct frame_rule *known = rule_cache_find(&binary->rules, address);
    if (known)
        return known;
    storage->kind = RULE_NONE;
    if (binary->module)
        module_find_rule(binary->module, address, walk->is_return, storage);
    if (storage->kind == RULE_NONE) {
        refresh_code(walk->mapping);
        code_derive_rule(walk->mapping, pc, walk->is_return, storage);
    }
    rule_cache_add(&binary->rules, address, storage);
    return storage;
}

static bool is_return_site(const struct walk *walk, uint64_t address)
{
    struct mapping *mapping = find_code(walk, address - 1);
    if (!mapping || !mapping->is_prepared)
        return false;
    struct map *sites = &mapping->binary->rules.return_sites;
    const uint64_t *known = map_find(sites, address - mapping->bias);
    if (known)
        return *known;
    refresh_code(mapping);
    bool is_site = code_is_return_site(mapping, address);
    rule_cache_note(sites, address - mapping->bias, is_site);
    return is_site;
}

static enum outcome enter_frame(struct walk *walk)
{
    uint64_t pc = walk->registers.values[REGISTER_PC];
    uint64_t sp = walk->registers.values[REGISTER_STACK];
    struct native_stack *stack = walk->stack;
    walk->mapping = find_code(walk, pc - walk->is_return);
    stack->unknown_pc = walk->mapping ? 0 : pc;
    if (!walk->mapping || stack->frames.count >= MOST_FRAMES)
        return OUTCOME_LOST;
    if (!walk->mapping->is_prepared || !vector_append(&stack->mappings, walk->mapping) ||
        !vector_append(&stack->frames, (struct native_frame){pc, sp, sp, walk->is_return}))
        return OUTCOME_NO_MEMORY;
    return OUTCOME_GOES_ON;
}

/* The stack only climbs. vfork keeps its return address in a register, so a leaf may have no frame.
 */
static bool is_plausible(const struct walk *walk, bool is_derived, const struct registers *caller)
{
    uint64_t sp = caller->values[REGISTER_STACK];
    uint64_t own_sp = walk->registers.values[REGISTER_STACK];
    if (sp < own_sp || sp - own_sp < (walk->is_return ? sizeof(sp) : 0))
        return false;
    return !is_derived || (sp % 16 == 0 && is_return_site(walk, caller->values[REGISTER_PC]));
}

/*
 * A table can be wrong in the middle of a function, as BOLT's are where it has inlined one.
 * Replaces the caller with the one that the code leads to, if that is sound.
 */
static void correct_caller(const struct walk *walk, struct registers *caller)
{
    struct frame_rule rule = {0};
    struct stack_reader reader = walk->reader;
    struct registers derived;
    code_derive_rule(walk->mapping, walk->registers.values[REGISTER_PC], false, &rule);
    if (rule.kind == RULE_CALL && frame_rule_apply(&rule, &reader, &walk->registers, &derived) &&
        is_plausible(walk, true, &derived))
        *caller = derived;
}

/* musl's entry point leaves no frame: it clears the link register and the frame pointer, and jumps.
 */
static bool is_end_of_chain(const struct registers *caller)
{
    return ARCH_HAS_LINK_REGISTER && !caller->values[REGISTER_PC] &&
           registers_know(caller, REGISTER_FRAME) && !caller->values[REGISTER_FRAME];
}

static enum outcome step(struct walk *walk)
{
    struct frame_rule storage;
    const struct frame_rule *rule = find_rule(walk, &storage);
    enum rule_kind kind = rule->kind;
    bool is_derived = rule->is_derived;
    if (kind == RULE_ROOT ||
        (is_derived && !walk->is_return && code_is_new_thread(walk->mapping, &walk->registers)))
        return OUTCOME_ROOT;
    if (kind == RULE_NONE)
        return OUTCOME_LOST;
    if (rule->cfa_base == REGISTER_FRAME && !registers_know(&walk->registers, REGISTER_FRAME))
        return OUTCOME_NEEDS_FRAME_POINTER;

    struct registers caller;
    if (!frame_rule_apply(rule, &walk->reader, &walk->registers, &caller))
        return !walk->is_return &&
                       code_recover_link_register(walk->space, rule, walk->reader, &walk->registers)
                   ? OUTCOME_GOES_ON
                   : OUTCOME_LOST;
    if (is_derived && is_end_of_chain(&caller))
        return OUTCOME_ROOT;
    if (kind == RULE_SIGNAL) {
        if (++walk->signal_frames > MOST_SIGNAL_FRAMES)
            return OUTCOME_LOST;
        /* The handler's stack may lie anywhere, and is not the one whose root is wanted. */
        walk->reader.highest = 0;
    } else {
        if (!walk->is_return && !is_derived &&
            !address_space_find(walk->space, caller.values[REGISTER_PC]))
            correct_caller(walk, &caller);
        if (!is_plausible(walk, is_derived, &caller))
            return OUTCOME_LOST;
        walk->stack->frames.items[walk->stack->frames.count - 1].stack_end =
            caller.values[REGISTER_STACK];
    }
    walk->registers = caller;
    walk->is_return = kind == RULE_CALL;
    return enter_frame(walk);
}

/* Recovering the frame pointer */

static struct frame_extent find_extent(const struct walk *walk, const struct frame_rule *rule)
{
    struct mapping *mapping = walk->mapping;
    struct binary *binary = mapping->binary;
    uint64_t pc = walk->registers.values[REGISTER_PC];
    uint64_t address = pc - walk->is_return - mapping->bias;
    const uint64_t *known = map_find(&binary->rules.frame_extents, address);
    if (known)
        return (struct frame_extent){(uint32_t)*known, (uint32_t)(*known >> 32)};
    uint64_t function = !rule->is_derived ? module_find_function(binary->module, address) : 0;
    struct frame_extent extent =
        code_measure_frame(mapping, function ? function + mapping->bias : 0, pc, rule);
    rule_cache_note(&binary->rules.frame_extents, address,
                    (uint64_t)extent.slack << 32 | extent.least);
    return extent;
}

static bool may_be_frame_pointer(const struct walk *walk, const struct frame_rule *rule,
                                 uint64_t value)
{
    struct stack_reader reader = walk->reader;
    struct registers frame = walk->registers;
    struct registers caller;
    frame.values[REGISTER_FRAME] = value;
    frame.known |= REGISTER_BIT(REGISTER_FRAME);
    return frame_rule_apply(rule, &reader, &frame, &caller) && is_plausible(walk, true, &caller);
}

/* False unless just one place is possible. */
static bool recover_frame_pointer(struct walk *walk)
{
    struct frame_rule storage;
    struct frame_rule rule = *find_rule(walk, &storage);
    struct frame_extent extent = find_extent(walk, &rule);
    uint64_t lowest = walk->registers.values[REGISTER_STACK] + extent.least;
    unsigned found = 0;
    if (extent.slack > MOST_SLACK)
        return false;
    for (uint64_t distance = 0; distance <= extent.slack; distance += sizeof(lowest)) {
        if (may_be_frame_pointer(walk, &rule, lowest + distance)) {
            walk->registers.values[REGISTER_FRAME] = lowest + distance;
            found++;
        }
    }
    walk->registers.known |= found == 1 ? REGISTER_BIT(REGISTER_FRAME) : 0;
    return found == 1;
}

bool unwind_snapshot(const struct address_space *space, const struct snapshot_event *snapshot,
                     uint64_t time_ns, struct native_stack *stack, uint64_t *root_ret)
{
    struct walk walk = {
        .space = space,
        .time_ns = time_ns,
        .stack = stack,
        .reader = {snapshot->stacks, 0},
        .registers = snapshot->registers,
    };
    stack->frames.count = stack->mappings.count = 0;
    enum outcome outcome = enter_frame(&walk);
    while (outcome == OUTCOME_GOES_ON) {
        outcome = step(&walk);
        if (outcome == OUTCOME_NEEDS_FRAME_POINTER)
            outcome = recover_frame_pointer(&walk) ? OUTCOME_GOES_ON : OUTCOME_LOST;
    }
    stack->is_complete = outcome == OUTCOME_ROOT;
    *root_ret = MAX_OF(walk.reader.highest, walk.registers.values[REGISTER_STACK]);
    return outcome != OUTCOME_NO_MEMORY;
}
