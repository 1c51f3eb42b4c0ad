#include "recorder/unwind/frame_rule.h"

static bool find_cfa(const struct frame_rule *rule, struct stack_reader *reader,
                     const struct registers *frame, uint64_t *cfa_ret)
{
    if (!registers_know(frame, rule->cfa_base) ||
        (rule->cfa_scale && !registers_know(frame, rule->cfa_index)))
        return false;
    *cfa_ret = frame->values[rule->cfa_base] + frame->values[rule->cfa_index] * rule->cfa_scale +
               (uint64_t)rule->cfa_offset;
    if (rule->cfa_is_indirect && !stack_read(reader, *cfa_ret, cfa_ret))
        return false;
    *cfa_ret += (uint64_t)rule->cfa_addend;
    return true;
}

bool frame_rule_apply(const struct frame_rule *rule, struct stack_reader *reader,
                      const struct registers *frame, struct registers *caller_ret)
{
    uint64_t cfa;
    if (!find_cfa(rule, reader, frame, &cfa))
        return false;
    memcpy(caller_ret->values, frame->values, sizeof(frame->values));
    caller_ret->values[REGISTER_STACK] = cfa;
    uint64_t known = (frame->known & rule->kept) | REGISTER_BIT(REGISTER_STACK);

    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct saved_register *saved = &rule->saved[i];
        uint64_t bit = REGISTER_BIT(saved->target);
        known &= ~bit;
        if (saved->base != RULE_CFA && !registers_know(frame, saved->base))
            continue;
        uint64_t place =
            (saved->base == RULE_CFA ? cfa : frame->values[saved->base]) + (uint64_t)saved->offset;
        if (saved->is_value) {
            caller_ret->values[saved->target] = place;
            known |= bit;
        } else if (stack_read(reader, place, &caller_ret->values[saved->target])) {
            known |= bit;
        } else if (place < frame->values[REGISTER_STACK]) {
            /* Compilers leave the rule standing after an epilogue has popped the register. */
            unsigned popped = saved->target == REGISTER_PC ? REGISTER_RETURN : saved->target;
            caller_ret->values[saved->target] = frame->values[popped];
            known |= popped != REGISTER_PC && registers_know(frame, popped) ? bit : 0;
        }
    }
    caller_ret->values[REGISTER_PC] = ARCH_PLAIN_ADDRESS(caller_ret->values[REGISTER_PC]);
    caller_ret->known = known;
    return registers_know(caller_ret, REGISTER_PC) && registers_know(caller_ret, REGISTER_STACK);
}
