#include "recorder/unwind/unwinder.h"

#include "recorder/unwind/module.h"

void native_stack_deinit(struct native_stack *stack)
{
    vector_deinit(&stack->frames);
    vector_deinit(&stack->mappings);
}

bool unwind_snapshot(const struct address_space *space, const struct snapshot_event *snapshot,
                     uint64_t time_ns, struct native_stack *stack, uint64_t *root_ret)
{
    (void)time_ns;
    struct stack_reader reader = {snapshot->stacks, 0};
    struct registers frame = snapshot->registers;
    bool is_return = false;
    stack->frames.count = stack->mappings.count = 0;
    stack->is_complete = false;
    while (stack->frames.count < 1U << 20) {
        uint64_t pc = frame.values[REGISTER_PC];
        uint64_t sp = frame.values[REGISTER_STACK];
        struct mapping *mapping = address_space_find(space, pc - is_return);
        if (!mapping)
            break;
        if (!mapping_prepare(mapping) || !vector_append(&stack->mappings, mapping) ||
            !vector_append(&stack->frames, (struct native_frame){pc, sp, sp, is_return}))
            return false;
        struct binary *binary = mapping->binary;
        uint64_t address = pc - is_return - mapping->bias;
        struct frame_rule fresh = {0};
        const struct frame_rule *rule = rule_cache_find(&binary->rules, address);
        if (!rule) {
            if (binary->module)
                module_find_rule(binary->module, address, &fresh);
            rule_cache_add(&binary->rules, address, &fresh);
            rule = &fresh;
        }
        struct registers caller;
        stack->is_complete = rule->kind == RULE_ROOT;
        if (rule->kind == RULE_NONE || rule->kind == RULE_ROOT ||
            !frame_rule_apply(rule, &reader, &frame, &caller) ||
            (rule->kind == RULE_CALL && caller.values[REGISTER_STACK] < sp + is_return))
            break;
        if (rule->kind == RULE_CALL)
            stack->frames.items[stack->frames.count - 1].stack_end = caller.values[REGISTER_STACK];
        is_return = rule->kind == RULE_CALL;
        frame = caller;
    }
    *root_ret = MAX_OF(reader.highest, frame.values[REGISTER_STACK]);
    return true;
}
