/*
 * The tables describe prologues only. An epilogue is known by its instructions, of which the
 * calling convention allows few: an optional `add rsp` or `lea rsp`, pops, and a return or a jump
 * out of the function. Both are played on places rather than values, which yields a rule.
 */
#include "recorder/unwind/pe/pdata.h"

#include "formats/base/cursor.h"

#define LONGEST_EPILOGUE 64U
#define PROCESSOR_RSP 4
#define MACHINE_FRAME_RSP_OFFSET 24

enum operation {
    PUSH_REGISTER,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME_REGISTER,
    SAVE_REGISTER,
    SAVE_REGISTER_FAR,
    DESCRIBE_EPILOGUE,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    PUSH_MACHINE_FRAME,
};

static const uint8_t by_processor_number[16] = {
    REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_RSP, REGISTER_RBP,
    REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
    REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

#define CALLEE_SAVED                                                                     \
    (1U << REGISTER_RBX | 1U << REGISTER_RBP | 1U << REGISTER_RSI | 1U << REGISTER_RDI | \
     1U << REGISTER_R12 | 1U << REGISTER_R13 | 1U << REGISTER_R14 | 1U << REGISTER_R15)

/* An offset from one of the frame's registers. */
struct place {
    uint8_t base;
    int64_t offset;
};

struct undoing {
    struct place stack; /* Where the stack pointer has got to. */
    struct place saved[REGISTER_COUNT];
    uint32_t saved_mask;
    bool has_machine_frame; /* At `stack`. */
};

static void restore(struct undoing *undoing, unsigned processor_number, struct place place)
{
    unsigned target = by_processor_number[processor_number];
    undoing->saved[target] = place;
    undoing->saved_mask |= 1U << target;
}

static void pop(struct undoing *undoing, unsigned processor_number)
{
    restore(undoing, processor_number, undoing->stack);
    undoing->stack.offset += 8;
}

/* Prologues */

struct code {
    uint8_t end; /* The offset in the prologue of the instruction after it. */
    uint8_t operation;
    uint8_t detail;
    uint32_t size; /* Or offset, in bytes. */
};

static struct code next_code(struct cursor *slots)
{
    uint16_t slot = cursor_u16(slots);
    struct code code = {slot & 0xff, slot >> 8 & 15, slot >> 12, 0};
    switch (code.operation) {
    case ALLOCATE_SMALL:
        code.size = code.detail * 8U + 8;
        break;
    case ALLOCATE_LARGE:
        code.size = code.detail ? cursor_u32(slots) : cursor_u16(slots) * 8U;
        break;
    case SAVE_REGISTER:
    case SAVE_VECTOR:
        code.size = cursor_u16(slots) * 8U;
        break;
    case SAVE_REGISTER_FAR:
    case SAVE_VECTOR_FAR:
        code.size = cursor_u32(slots);
        break;
    case PUSH_REGISTER:
    case SET_FRAME_REGISTER:
    case DESCRIBE_EPILOGUE:
    case PUSH_MACHINE_FRAME:
        break;
    default:
        slots->failed = true;
    }
    return code;
}

/* Where the offsets of saved registers count from, once `progress` bytes of the entry have run. */
static struct place find_frame_base(const struct pe_unwind *unwind, uint32_t progress,
                                    struct place stack)
{
    struct cursor slots = cursor_over(unwind->slots, unwind->slot_count * 2);
    while (cursor_left(&slots)) {
        struct code code = next_code(&slots);
        if (code.operation == SET_FRAME_REGISTER && code.end > progress)
            return stack;
    }
    return unwind->frame_register ? (struct place){by_processor_number[unwind->frame_register],
                                                   -(int64_t)unwind->frame_offset}
                                  : stack;
}

static bool undo_prologue(struct undoing *undoing, const struct pe_unwind *unwind,
                          uint32_t progress)
{
    struct place base = find_frame_base(unwind, progress, undoing->stack);
    struct cursor slots = cursor_over(unwind->slots, unwind->slot_count * 2);
    while (cursor_left(&slots)) {
        struct code code = next_code(&slots);
        if (code.end > progress)
            continue;
        if (code.operation == PUSH_REGISTER) {
            pop(undoing, code.detail);
        } else if (code.operation == ALLOCATE_SMALL || code.operation == ALLOCATE_LARGE) {
            undoing->stack.offset += code.size;
        } else if (code.operation == SET_FRAME_REGISTER) {
            undoing->stack = base;
        } else if (code.operation == SAVE_REGISTER || code.operation == SAVE_REGISTER_FAR) {
            restore(undoing, code.detail, (struct place){base.base, base.offset + code.size});
        } else if (code.operation == PUSH_MACHINE_FRAME) {
            undoing->stack.offset += code.detail ? 8 : 0; /* An error code. */
            undoing->has_machine_frame = true;
        }
    }
    return !slots.failed;
}

static bool undo_chain(struct undoing *undoing, const struct pe_image *image,
                       struct pe_unwind *unwind, uint32_t progress)
{
    for (int depth = 0; depth < PE_MAX_CHAIN && undo_prologue(undoing, unwind, progress); depth++) {
        struct pe_function parent = unwind->parent;
        if (!unwind->is_chained)
            return true;
        if (!pe_read_unwind(image, &parent, unwind))
            return false;
        progress = UINT32_MAX;
    }
    return false;
}

/* Epilogues */

static int64_t signed_operand(struct cursor *code, bool is_short)
{
    return is_short ? (int8_t)cursor_u8(code) : (int32_t)cursor_u32(code);
}

/* Plays `add rsp, N` or `lea rsp, [register + N]`, if that is what comes next. */
static void play_deallocation(struct undoing *undoing, struct cursor *code)
{
    struct cursor ahead = *code;
    uint8_t prefix = cursor_u8(&ahead);
    uint8_t opcode = cursor_u8(&ahead);
    uint8_t operands = cursor_u8(&ahead);
    unsigned mode = operands >> 6;
    if (prefix == 0x48 && (opcode == 0x81 || opcode == 0x83) && operands == 0xc4) {
        undoing->stack.offset += signed_operand(&ahead, opcode == 0x83);
    } else if ((prefix & 0xfe) == 0x48 && opcode == 0x8d && (mode == 1 || mode == 2) &&
               (operands >> 3 & 7) == PROCESSOR_RSP &&
               ((operands & 7) != PROCESSOR_RSP || cursor_u8(&ahead) == 0x24)) {
        undoing->stack.base = by_processor_number[(prefix & 1) << 3 | (operands & 7)];
        undoing->stack.offset = signed_operand(&ahead, mode == 1);
    } else {
        return;
    }
    *code = ahead;
}

/*
 * Whether a jump there is a tail call. One to code whose prologue is over is not: that is how
 * a function's parts, which may have entries of their own, jump to each other.
 */
static bool begins_function(const struct pe_image *image, uint32_t address)
{
    struct pe_function function;
    struct pe_unwind unwind;
    if (!pe_find_function(image, address, &function))
        return true;
    return address == function.start && pe_read_unwind(image, &function, &unwind) &&
           !unwind.is_chained && (unwind.prologue_size || !unwind.slot_count);
}

static bool leaves_function(const struct pe_image *image, uint32_t pc, uint8_t prefix,
                            uint8_t opcode, struct cursor *code)
{
    if (opcode == 0xf2 || opcode == 0xf3) /* `bnd` and `rep`, which mean nothing here. */
        opcode = cursor_u8(code);
    if (opcode == 0xe9 || opcode == 0xeb) {
        int64_t distance = signed_operand(code, opcode == 0xeb);
        return !code->failed && begins_function(image, (uint32_t)(pc + code->offset + distance));
    }
    /* Compilers mark an indirect tail call with REX.W, to tell it from a jump table's. */
    if (opcode == 0xff) {
        uint8_t operands = cursor_u8(code);
        return operands == 0x25 || (prefix & 8 && (operands >> 3 & 7) == 4);
    }
    return opcode == 0xc3 || opcode == 0xc2;
}

static bool play_epilogue(struct undoing *undoing, const struct pe_image *image, uint32_t pc,
                          struct cursor code)
{
    play_deallocation(undoing, &code);
    for (;;) {
        uint8_t opcode = cursor_u8(&code);
        uint8_t prefix = (opcode & 0xf0) == 0x40 ? opcode : 0;
        if (prefix)
            opcode = cursor_u8(&code);
        if ((opcode & 0xf8) != 0x58)
            return leaves_function(image, pc, prefix, opcode, &code);
        pop(undoing, (prefix & 1U) << 3 | (opcode & 7));
    }
}

static bool undo_function(struct undoing *undoing, const struct pe_image *image,
                          const struct pe_function *function, uint32_t pc, bool is_return)
{
    struct pe_unwind unwind;
    if (!pe_read_unwind(image, function, &unwind))
        return false;
    /* At a return address the frame is still whole, whatever follows. */
    if (!is_return) {
        const struct pe_section *section = pe_find_section(image, pc);
        uint8_t code[LONGEST_EPILOGUE];
        size_t size = section ? MIN_OF(sizeof(code), section->size - (pc - section->address)) : 0;
        struct undoing played = *undoing;
        if (!size || !pe_read(image, pc, code, size))
            return false;
        if (play_epilogue(&played, image, pc, cursor_over(code, size))) {
            *undoing = played;
            return true;
        }
    }
    return undo_chain(undoing, image, &unwind, pc - function->start);
}

static bool fits(struct place place)
{
    return place.offset > INT32_MIN / 2 && place.offset < INT32_MAX / 2;
}

static void compile(const struct undoing *undoing, struct frame_rule *rule)
{
    struct place stack = undoing->stack;
    if (!fits(stack))
        return;
    rule->kind = undoing->has_machine_frame ? RULE_SIGNAL : RULE_CALL;
    rule->cfa_base = stack.base;
    rule->cfa_is_indirect = undoing->has_machine_frame;
    rule->cfa_offset =
        (int32_t)stack.offset + (undoing->has_machine_frame ? MACHINE_FRAME_RSP_OFFSET : 8);
    rule->kept = CALLEE_SAVED & ~undoing->saved_mask;
    frame_rule_save(rule, REGISTER_PC, stack.base, (int32_t)stack.offset, false);
    for (unsigned target = 0; target < REGISTER_COUNT; target++) {
        struct place place = undoing->saved[target];
        if ((undoing->saved_mask & CALLEE_SAVED) >> target & 1 && fits(place))
            frame_rule_save(rule, target, place.base, (int32_t)place.offset, false);
    }
}

void pdata_find_rule(const struct pe_image *image, uint32_t pc, bool is_return,
                     struct frame_rule *rule_ret)
{
    struct undoing undoing = {.stack = {REGISTER_STACK, 0}};
    struct pe_function function;
    const struct pe_section *section = pe_find_section(image, pc - is_return);
    memset(rule_ret, 0, sizeof(*rule_ret));
    if (!section || !section->is_code)
        return;
    if (pe_find_function(image, pc - is_return, &function)) {
        if (undo_function(&undoing, image, &function, pc, is_return))
            compile(&undoing, rule_ret);
    } else if (!is_return) {
        /* A function needs no entry if it leaves the stack alone. Some assembly code cheats. */
        compile(&undoing, rule_ret);
        rule_ret->is_derived = true;
    }
}
