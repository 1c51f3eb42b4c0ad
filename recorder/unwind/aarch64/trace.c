/*
 * The code is run on symbols: each register holds what some register held at the start, plus a
 * constant, or what is stored at such an address. Only moves, additions, loads and stores of whole
 * registers are understood. Any other instruction makes the register that it may write unknown.
 *
 * A path that runs past a call that never returns, into the next function, ends at its prologue or
 * with an unknown link register, and so gives no rule.
 */
#include "recorder/unwind/aarch64/trace.h"

#include "formats/object/aarch64_code.h"

#define MOST_STEPS 30000U
#define MOST_PATHS 512U
#define MOST_STORES 16U

/* How far before a call the prologue of its function is looked for. */
#define MOST_FUNCTION_BYTES 4096U

/* In bytes, between two instructions of a prologue that both lower the stack. */
#define MOST_PROLOGUE_GAP 64U

/* In an instruction, this number means the stack pointer or zero. */
#define STACK_OR_ZERO 31U

#define BRANCH_TO_X16 0xd61f0200U
#define BRANCH_TO_X17 0xd61f0220U

struct value {
    bool is_known;
    bool is_loaded;
    bool is_constant; /* Then it is `offset`, and not known in terms of a register. */
    uint8_t base;
    int32_t offset;
};

struct store {
    struct value address;
    struct value content;
};

struct path {
    uint64_t pc;
    struct value registers[REGISTER_PC];
    struct store stores[MOST_STORES];
    size_t store_count;
};

struct trace {
    VECTOR(struct path) waiting;
    struct map branches; /* That were passed. */
    unsigned steps;
};

static void trace_deinit(struct trace *trace)
{
    vector_deinit(&trace->waiting);
    map_deinit(&trace->branches);
}

uint32_t trace_fetch(struct mapping *mapping, uint64_t address)
{
    uint32_t instruction;
    size_t size = mapping_read_code(mapping, address, &instruction, sizeof(instruction));
    return size == sizeof(instruction) ? instruction : 0;
}

bool trace_is_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

uint64_t trace_branch_target(uint32_t instruction, uint64_t address)
{
    return address + (uint64_t)(4 * aarch64_signed_field(instruction, 0, 26));
}

/* Values */

static struct value plus(struct value value, int64_t amount)
{
    value.is_constant &= !amount;
    value.is_known &= !(value.is_loaded && amount);
    value.is_known &= !__builtin_add_overflow(value.offset, amount, &value.offset);
    return value;
}

static struct store *find_store(struct path *path, struct value address)
{
    for (struct store *store = path->stores; store < path->stores + path->store_count; store++) {
        if (store->address.base == address.base && store->address.offset == address.offset)
            return store;
    }
    return NULL;
}

static void set_register(struct path *path, unsigned number, struct value value)
{
    if (number != STACK_OR_ZERO)
        path->registers[number] = value;
}

static struct value get_register(const struct path *path, unsigned number)
{
    return number == STACK_OR_ZERO ? (struct value){0} : path->registers[number];
}

static bool is_on_stack(struct value address)
{
    return address.is_known && !address.is_loaded &&
           (address.base == REGISTER_STACK || address.base == REGISTER_FRAME);
}

static struct value load(struct path *path, struct value address)
{
    if (!is_on_stack(address))
        return (struct value){0};
    const struct store *store = find_store(path, address);
    address.is_loaded = true;
    address.is_known = path->store_count < MOST_STORES;
    return store ? store->content : address;
}

/* Only the registers that a function restores are worth keeping track of. */
static void store(struct path *path, struct value address, unsigned number)
{
    if (!is_on_stack(address))
        return;
    struct store *known = find_store(path, address);
    if (known)
        known->content = get_register(path, number);
    else if (number >= REGISTER_X19 && number != STACK_OR_ZERO && path->store_count < MOST_STORES)
        path->stores[path->store_count++] = (struct store){address, path->registers[number]};
}

/* Instructions */

static void execute_transfer(struct path *path, uint32_t instruction)
{
    struct value *base = &path->registers[aarch64_first_source(instruction)];
    bool is_pair = (instruction & 0x38000000) == 0x28000000;
    bool is_vector = instruction >> 26 & 1;
    unsigned size = instruction >> 30;
    bool is_whole = !is_vector && size == (is_pair ? 2 : 3);
    /* The addressing mode: 1 moves the base after the transfer, and 3 before it. */
    unsigned mode = 0;
    int64_t offset = 0;
    if (is_pair) {
        mode = instruction >> 23 & 3;
        offset = aarch64_signed_field(instruction, 15, 7) * (4 << (is_vector ? size : size / 2));
    } else if ((instruction & 0x3b200000) == 0x38000000) {
        mode = instruction >> 10 & 3;
        offset = aarch64_signed_field(instruction, 12, 9);
    } else if ((instruction & 0x3b000000) == 0x39000000) {
        offset = 8 * (int64_t)aarch64_immediate(instruction);
    } else {
        set_register(path, is_vector ? STACK_OR_ZERO : aarch64_target(instruction),
                     (struct value){0});
        return;
    }
    bool loads = instruction >> 22 & (is_pair ? 1 : 3);
    struct value address = plus(*base, mode == 1 ? 0 : offset);
    if (mode & 1)
        *base = plus(*base, offset);
    const unsigned numbers[] = {aarch64_target(instruction), instruction >> 10 & 31};
    for (unsigned i = 0; !is_vector && i <= is_pair; i++, address = plus(address, 8)) {
        if (loads)
            set_register(path, numbers[i], is_whole ? load(path, address) : (struct value){0});
        else
            store(path, address, is_whole ? numbers[i] : STACK_OR_ZERO);
    }
}

static void execute(struct path *path, uint32_t instruction)
{
    unsigned target = aarch64_target(instruction);
    struct value operand = get_register(path, instruction >> 16 & 31);
    if ((instruction & 0xbf800000) == 0x91000000) { /* add or sub, with a constant */
        int64_t amount = (int64_t)aarch64_immediate(instruction) << (instruction >> 22 & 1) * 12;
        path->registers[target] = plus(path->registers[aarch64_first_source(instruction)],
                                       instruction >> 30 & 1 ? -amount : amount);
    } else if ((instruction & 0xffe00000) == 0xd2800000) { /* mov, of a small constant */
        set_register(path, target,
                     (struct value){.is_constant = true, .offset = instruction >> 5 & 0xffff});
    } else if ((instruction & 0xbfe0ffff) == 0x8b2063ff && operand.is_constant) {
        /* add or sub sp, sp, with a register: a frame of over 4 KiB */
        path->registers[target] =
            plus(path->registers[target], instruction >> 30 & 1 ? -operand.offset : operand.offset);
    } else if ((instruction & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
        set_register(path, target, operand);
    } else if ((instruction & 0x0a000000) == 0x08000000) {
        execute_transfer(path, instruction);
    } else if ((instruction & 0xbfe00000) == 0x8b200000 || /* add or sub, with an extension */
               (instruction & 0xff800000) == 0x92000000 || /* and, with a constant */
               (instruction & 0xffe0f800) == 0x04205000) { /* addvl */
        path->registers[target].is_known = path->registers[target].is_constant = false;
    } else if (trace_is_call(instruction)) {
        for (unsigned number = 0; number < REGISTER_STACK; number++) {
            if (!(REGISTERS_PRESERVED & REGISTER_BIT(number)))
                path->registers[number] = (struct value){0};
        }
    } else if ((instruction & 0x0e000000) != 0x0e000000) { /* All but vector arithmetic */
        set_register(path, target, (struct value){0});
    }
}

/* The distance of a conditional branch, or 0 for another instruction. */
static int64_t conditional_distance(uint32_t instruction)
{
    if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        return 4 * aarch64_signed_field(instruction, 5, 19);
    return (instruction & 0x7e000000) == 0x36000000 ? 4 * aarch64_signed_field(instruction, 5, 14)
                                                    : 0;
}

static struct path path_from(uint64_t pc)
{
    struct path path = {.pc = pc};
    for (unsigned number = 0; number < REGISTER_PC; number++)
        path.registers[number] = (struct value){.is_known = true, .base = (uint8_t)number};
    return path;
}

/* Carries out the instruction. False where the path ends. */
static bool advance(struct trace *trace, struct path *path, uint32_t instruction)
{
    uint64_t pc = path->pc;
    int64_t distance = conditional_distance(instruction);
    path->pc += AARCH64_INSTRUCTION_SIZE;
    if (!distance && (instruction & 0xfc000000) != 0x14000000) {
        bool is_trap = instruction >> 16 == 0 || (instruction & 0xffe0001f) == 0xd4200000;
        bool is_indirect = (instruction & 0xfe000000) == 0xd6000000 && !trace_is_call(instruction);
        execute(path, instruction);
        return !is_trap && !is_indirect;
    }
    uint64_t *was_passed = map_slot(&trace->branches, pc);
    if (!was_passed || (*was_passed)++)
        return false;
    if (distance && trace->waiting.count < MOST_PATHS && !vector_append(&trace->waiting, *path))
        return false;
    path->pc = distance ? pc + (uint64_t)distance : trace_branch_target(instruction, pc);
    return true;
}

/* An stp or str that first lowers the stack pointer, or a sub sp, sp with a constant. */
static bool opens_frame(uint32_t instruction)
{
    return (instruction & 0xffe003e0) == 0xa9a003e0 || (instruction & 0xfff00fe0) == 0xf8100fe0 ||
           (instruction & 0xff8003ff) == 0xd10003ff;
}

/*
 * Goes to the next instruction that the function can reach; false when none is left. A prologue
 * after a call is the next function's, behind a call that never returns.
 */
static bool move_on(struct trace *trace, struct mapping *mapping, struct path *path)
{
    uint32_t instruction = trace_fetch(mapping, path->pc);
    bool is_other_function = opens_frame(instruction) && !path->registers[REGISTER_RETURN].is_known;
    if (++trace->steps > MOST_STEPS)
        return false;
    if (!is_other_function && advance(trace, path, instruction))
        return true;
    if (!trace->waiting.count)
        return false;
    *path = trace->waiting.items[--trace->waiting.count];
    return true;
}

static bool express(const struct path *path, unsigned return_register, struct frame_rule *rule)
{
    struct value cfa = path->registers[REGISTER_STACK];
    struct value caller = get_register(path, return_register);
    if (!is_on_stack(cfa) || !caller.is_known || (!caller.is_loaded && caller.offset))
        return false;
    *rule = (struct frame_rule){
        .kind = RULE_CALL, .is_derived = true, .cfa_base = cfa.base, .cfa_offset = cfa.offset};
    frame_rule_save(rule, REGISTER_PC, caller.base, caller.offset, !caller.is_loaded);
    for (unsigned number = REGISTER_X19; number <= REGISTER_FRAME; number++) {
        struct value value = path->registers[number];
        if (value.is_known)
            frame_rule_save(rule, number, value.base, value.offset, !value.is_loaded);
    }
    return true;
}

/* The register with the address that the function leaves for, or STACK_OR_ZERO if it does not. */
static unsigned find_way_out(struct mapping *mapping, uint64_t pc)
{
    uint32_t instruction = trace_fetch(mapping, pc);
    /* A mov to x16 and a jump there is gcc's tail call through a pointer. */
    if (instruction == BRANCH_TO_X16 && (trace_fetch(mapping, pc - 4) & 0xffe0ffff) == 0xaa0003f0)
        return REGISTER_RETURN;
    if ((instruction & 0xfffffc1f) == 0xd65f0000) /* ret */
        return aarch64_first_source(instruction);
    /* retaa and retab; and a PLT stub, whose function returns in its place. */
    return (instruction & 0xfffffbff) == 0xd65f0bff || instruction == BRANCH_TO_X17
               ? REGISTER_RETURN
               : STACK_OR_ZERO;
}

bool trace_to_return(struct mapping *mapping, uint64_t pc, bool is_return,
                     struct frame_rule *rule_ret)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct path path = path_from(pc);
    path.registers[REGISTER_RETURN].is_known = !is_return;
    do {
        if (express(&path, find_way_out(mapping, path.pc), rule_ret))
            return true;
    } while (move_on(&trace, mapping, &path));
    return false;
}

/* From a function's start */

static bool find_path(struct mapping *mapping, uint64_t start, uint64_t goal, struct path *path_ret)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    *path_ret = path_from(start);
    while (path_ret->pc != goal) {
        if (!move_on(&trace, mapping, path_ret))
            return false;
    }
    return true;
}

static bool is_unchanged(struct value value, unsigned number)
{
    return value.is_known && !value.is_loaded && value.base == number && !value.offset;
}

/* The rule at the end of a path that began before its function lowered the stack. */
static bool express_from_start(const struct path *path, struct frame_rule *rule)
{
    struct value stack = path->registers[REGISTER_STACK];
    if (!is_on_stack(stack) || stack.base != REGISTER_STACK || stack.offset >= 0 ||
        stack.offset == INT32_MIN)
        return false;
    *rule = (struct frame_rule){.kind = RULE_CALL,
                                .is_derived = true,
                                .cfa_base = REGISTER_STACK,
                                .cfa_offset = -stack.offset};
    uint64_t left = REGISTERS_PRESERVED | REGISTER_BIT(REGISTER_RETURN);
    for (const struct store *store = path->stores; store < path->stores + path->store_count;
         store++) {
        unsigned number = store->content.base;
        if (store->address.base != REGISTER_STACK || !is_unchanged(store->content, number) ||
            !(left & REGISTER_BIT(number)))
            continue;
        left &= ~REGISTER_BIT(number);
        frame_rule_save(rule, number == REGISTER_RETURN ? REGISTER_PC : number, RULE_CFA,
                        store->address.offset, false);
    }
    for (unsigned number = REGISTER_X19; number <= REGISTER_FRAME; number++) {
        if (is_unchanged(path->registers[number], number))
            rule->kept |= left & REGISTER_BIT(number);
    }
    return !(left & REGISTER_BIT(REGISTER_RETURN));
}

/* The first instruction that lowers the stack in the nearest prologue before `pc`, or 0. */
static uint64_t find_prologue(struct mapping *mapping, uint64_t pc)
{
    uint64_t first = 0;
    for (uint64_t at = pc; first ? first - at <= MOST_PROLOGUE_GAP : pc - at <= MOST_FUNCTION_BYTES;
         at -= AARCH64_INSTRUCTION_SIZE) {
        uint32_t instruction = trace_fetch(mapping, at);
        bool may_end_function = (instruction & 0x7c000000) == 0x14000000 || /* b, bl */
                                (instruction & 0xfe000000) == 0xd6000000;   /* br, blr, ret */
        if (first && may_end_function)
            break;
        if ((instruction & 0xffe003ff) == 0xcb2003ff) /* sub sp, sp with a register */
            return 0;
        first = opens_frame(instruction) ? at : first;
    }
    return first;
}

bool trace_from_prologue(struct mapping *mapping, uint64_t pc, struct frame_rule *rule_ret)
{
    uint64_t call = pc - AARCH64_INSTRUCTION_SIZE;
    uint64_t prologue = find_prologue(mapping, call);
    struct path path;
    return prologue && find_path(mapping, prologue, call, &path) &&
           express_from_start(&path, rule_ret);
}

bool trace_reaches_as_leaf(struct mapping *mapping, uint64_t function, uint64_t pc)
{
    struct path path;
    return find_path(mapping, function, pc, &path) &&
           is_unchanged(path.registers[REGISTER_RETURN], REGISTER_RETURN);
}

uint64_t trace_find_only_call(struct mapping *mapping, uint64_t function, trace_filter *is_wanted,
                              const void *context)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct path path = path_from(function);
    uint64_t found = 0;
    do {
        uint32_t instruction = trace_fetch(mapping, path.pc);
        /* A br inside a frame goes through a jump table, to code that we do not see. */
        if ((instruction & 0xfffffc1f) == 0xd61f0000 && path.registers[REGISTER_STACK].offset)
            return 0;
        if (path.pc == found || !trace_is_call(instruction) || !is_wanted(context, path.pc))
            continue;
        if (found)
            return 0;
        found = path.pc;
    } while (move_on(&trace, mapping, &path));
    return found && trace.steps <= MOST_STEPS ? found + AARCH64_INSTRUCTION_SIZE : 0;
}
