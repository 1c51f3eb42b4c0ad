/*
 * Expressions are evaluated once, on symbols in place of the registers' values. That reduces those
 * of signal frames, realigned stacks and OpenSSL's assembly to a sum and one load. A PLT stub's
 * depends on the low bits of the pc, which are known. Branches are not followed, so this ends.
 */
#include "recorder/unwind/elf/cfi_rule.h"

#include <dwarf.h>

#define MOST_OPERATIONS 64U
#define NO_BASE 0xffU

/* base + index * scale + constant; or if loaded, what is at base + index * scale + inner, +
 * constant. */
struct term {
    uint8_t base;
    uint8_t index;
    uint8_t scale;
    bool is_loaded;
    uint64_t inner;
    uint64_t constant;
};

struct evaluation {
    struct term stack[MOST_OPERATIONS];
    size_t depth;
    uint64_t pc;
    bool is_value;
};

static bool is_constant(const struct term *term)
{
    return term->base == NO_BASE && !term->scale && !term->is_loaded;
}

static bool fits(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

static bool push(struct evaluation *evaluation, uint64_t base, uint64_t constant)
{
    evaluation->stack[evaluation->depth++] =
        (struct term){.base = (uint8_t)base, .constant = constant};
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    return number < REGISTER_COUNT && push(evaluation, number, offset);
}

static bool add(struct term *left, struct term right)
{
    if (is_constant(left)) {
        right.constant += left->constant;
        *left = right;
        return true;
    }
    left->constant += right.constant;
    if (is_constant(&right))
        return true;
    if (left->is_loaded || right.is_loaded || left->scale || right.base != NO_BASE)
        return false;
    left->index = right.index;
    left->scale = right.scale;
    return true;
}

static bool multiply(struct term *left, uint64_t factor)
{
    left->constant *= factor;
    if (is_constant(left))
        return true;
    if (left->is_loaded || left->scale || left->base >= REGISTER_COUNT || !factor ||
        factor > UINT8_MAX)
        return false;
    left->index = left->base;
    left->scale = (uint8_t)factor;
    left->base = NO_BASE;
    return true;
}

static bool combine(struct evaluation *evaluation, uint8_t atom)
{
    if (evaluation->depth < 2)
        return false;
    struct term right = evaluation->stack[--evaluation->depth];
    struct term *left = &evaluation->stack[evaluation->depth - 1];
    if (atom == DW_OP_plus)
        return add(left, right);
    if (!is_constant(&right))
        return false;
    switch (atom) {
    case DW_OP_minus:
        left->constant -= right.constant;
        return true;
    case DW_OP_mul:
        return multiply(left, right.constant);
    case DW_OP_shl:
        return right.constant < 64 && multiply(left, UINT64_C(1) << right.constant);
    case DW_OP_and:
        /* Loading moves code by whole pages. */
        if (left->base == REGISTER_PC && right.constant < ARCH_PAGE_SIZE) {
            left->base = NO_BASE;
            left->constant += evaluation->pc;
        }
        left->constant &= right.constant;
        return is_constant(left);
    case DW_OP_ge:
        left->constant = (int64_t)left->constant >= (int64_t)right.constant;
        return is_constant(left);
    default:
        return false;
    }
}

static bool operate(struct evaluation *evaluation, const Dwarf_Op *op)
{
    struct term *top = evaluation->depth ? &evaluation->stack[evaluation->depth - 1] : NULL;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluation, NO_BASE, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(evaluation, NO_BASE, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(evaluation, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(evaluation, op->number, op->number2);
    case DW_OP_regx:
        evaluation->is_value = true;
        return push_register(evaluation, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(evaluation, RULE_CFA, 0);
    case DW_OP_stack_value:
        evaluation->is_value = true;
        return true;
    case DW_OP_drop:
        evaluation->depth -= top != NULL;
        return top != NULL;
    case DW_OP_plus_uconst:
        return top && add(top, (struct term){.base = NO_BASE, .constant = op->number});
    case DW_OP_deref:
        if (!top || top->is_loaded)
            return false;
        top->is_loaded = true;
        top->inner = top->constant;
        top->constant = 0;
        return true;
    default:
        return combine(evaluation, op->atom);
    }
}

static bool evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, struct term *term_ret,
                     bool *is_value_ret)
{
    struct evaluation evaluation;
    evaluation.depth = 0;
    evaluation.pc = pc;
    evaluation.is_value = false;
    if (count > MOST_OPERATIONS)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!operate(&evaluation, &ops[i]))
            return false;
    }
    if (!evaluation.depth)
        return false;
    *term_ret = evaluation.stack[evaluation.depth - 1];
    *is_value_ret = evaluation.is_value;
    return term_ret->base != NO_BASE && fits(term_ret->inner) && fits(term_ret->constant);
}

static bool compile_cfa(Dwarf_Frame *frame, uint64_t address, struct frame_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    struct term cfa;
    bool is_value;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 ||
        !evaluate(ops, count, address, &cfa, &is_value) || cfa.base == RULE_CFA)
        return false;
    rule->cfa_base = cfa.base;
    rule->cfa_index = cfa.index;
    rule->cfa_scale = cfa.scale;
    rule->cfa_is_indirect = cfa.is_loaded;
    rule->cfa_offset = (int32_t)(cfa.is_loaded ? cfa.inner : cfa.constant);
    rule->cfa_addend = (int32_t)(cfa.is_loaded ? cfa.constant : 0);
    return true;
}

/* A register whose rule cannot be expressed becomes unknown in the caller. */
static void compile_register(Dwarf_Frame *frame, uint64_t address, unsigned number,
                             struct frame_rule *rule)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;
    struct term place;
    int column = number == REGISTER_PC ? REGISTER_RETURN : (int)number;
    bool is_value;
    if (dwarf_frame_register(frame, column, storage, &ops, &count) != 0)
        return;
    if (!count) {
        /* libdw 0.188 calls some untouched registers undefined, so the ABI decides. */
        rule->kept |= REGISTERS_PRESERVED & REGISTER_BIT(number);
        if (number == REGISTER_PC && ops)
            rule->kind = RULE_ROOT;
        else if (number == REGISTER_PC && ARCH_HAS_LINK_REGISTER)
            frame_rule_save(rule, REGISTER_PC, REGISTER_RETURN, 0, true);
    } else if (evaluate(ops, count, address, &place, &is_value) && !place.scale) {
        bool is_default = number == REGISTER_STACK && place.base == RULE_CFA && !place.constant;
        if (!place.is_loaded && !(is_default && is_value))
            frame_rule_save(rule, number, place.base, (int32_t)place.constant, is_value);
        else if (place.is_loaded && is_value && !place.constant)
            frame_rule_save(rule, number, place.base, (int32_t)place.inner, false);
    }
}

/*
 * The table of glibc's _dl_runtime_resolve for aarch64 leaves out the two words that the PLT has
 * pushed. It shows: the return address then lies above the frame.
 */
static void take_in_return_address(struct frame_rule *rule)
{
    const int32_t missing = 2 * sizeof(uint64_t);
    const struct saved_register *last = &rule->saved[rule->saved_count - 1];
    if (last->target != REGISTER_PC || last->base != RULE_CFA || last->is_value ||
        last->offset != missing / 2)
        return;
    rule->cfa_addend += missing;
    for (size_t i = 0; i < rule->saved_count; i++) {
        if (rule->saved[i].base == RULE_CFA && rule->saved[i].offset > INT32_MIN + missing)
            rule->saved[i].offset -= missing;
    }
}

bool cfi_rule_compile(Dwarf_Frame *frame, uint64_t address, struct frame_rule *rule_ret)
{
    bool is_signal;
    /* One column cannot give both the pc and the link register of an interrupted function. */
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != REGISTER_RETURN ||
        (is_signal && ARCH_HAS_LINK_REGISTER))
        return false;
    *rule_ret = (struct frame_rule){.kind = is_signal ? RULE_SIGNAL : RULE_CALL};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        /* The call has overwritten the caller's link register. */
        if (!ARCH_HAS_LINK_REGISTER || number != REGISTER_RETURN)
            compile_register(frame, address, number, rule_ret);
    }
    if (rule_ret->kind == RULE_ROOT)
        return true;
    if (!compile_cfa(frame, address, rule_ret))
        return false;
    if (ARCH_HAS_LINK_REGISTER && rule_ret->saved_count && !rule_ret->cfa_is_indirect)
        take_in_return_address(rule_ret);
    return true;
}
