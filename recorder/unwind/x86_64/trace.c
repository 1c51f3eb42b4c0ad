#include "recorder/unwind/x86_64/trace.h"

#define MOST_STEPS 30000U
#define MOST_PATHS 1024U
#define MOST_STORES 24U
#define MOST_LOADS 2U

/* How far before a call the start of its function is looked for. */
#define MOST_FUNCTION_BYTES 4096U

/* Allowed for the arguments that a call passes on the stack, where they cannot be seen. */
#define ARGUMENT_BYTES 48U

/* A register's first value + offsets[0]; then for each load, what is there + the next offset. */
struct value {
    bool is_known;
    uint8_t base;
    uint8_t loads;
    int32_t offsets[MOST_LOADS + 1];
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
    struct value aligned; /* The stack pointer at the first call, a multiple of 16. */
    uint32_t slack;       /* What aligning may have taken since the frame pointer was set. */
    bool has_frame;
};

struct trace {
    VECTOR(struct path) waiting;
    struct map forks; /* From each jump that was passed to the stack pointer's offset there. */
    unsigned steps;
    bool stack_varies;
};

static void trace_deinit(struct trace *trace)
{
    vector_deinit(&trace->waiting);
    map_deinit(&trace->forks);
}

struct instruction trace_decode(struct mapping *mapping, uint64_t address)
{
    uint8_t bytes[INSTRUCTION_MOST_BYTES];
    return instruction_decode(bytes, mapping_read_code(mapping, address, bytes, sizeof(bytes)));
}

/* Values */

static struct value plus(struct value value, int64_t amount)
{
    value.is_known &=
        !__builtin_add_overflow(value.offsets[value.loads], amount, &value.offsets[value.loads]);
    return value;
}

/* Whether they differ by a constant, which is then first - second. */
static bool subtract(struct value first, struct value second, int64_t *difference_ret)
{
    *difference_ret = (int64_t)first.offsets[first.loads] - second.offsets[second.loads];
    return first.is_known && second.is_known && first.base == second.base &&
           first.loads == second.loads &&
           memcmp(first.offsets, second.offsets, first.loads * sizeof(first.offsets[0])) == 0;
}

static struct store *find_store(struct path *path, struct value address)
{
    int64_t distance;
    for (size_t i = 0; i < path->store_count; i++) {
        if (subtract(path->stores[i].address, address, &distance) && !distance)
            return &path->stores[i];
    }
    return NULL;
}

static struct value load(struct path *path, struct value address)
{
    const struct store *store = find_store(path, address);
    if (store)
        return store->content;
    if (address.loads == MOST_LOADS || path->store_count == MOST_STORES)
        return (struct value){0};
    address.offsets[++address.loads] = 0;
    return address;
}

/* Only a saved register or a stack address is worth keeping track of: nothing else is restored. */
static void store(struct path *path, struct value address, struct value content)
{
    struct store *known = find_store(path, address);
    bool matters = content.is_known && !content.loads &&
                   (content.base == REGISTER_STACK || REGISTERS_PRESERVED >> content.base & 1);
    if (known)
        known->content = content;
    else if (address.is_known && matters && path->store_count < MOST_STORES)
        path->stores[path->store_count++] = (struct store){address, content};
}

static struct value address_of(const struct path *path, struct operand operand)
{
    if (operand.kind != OPERAND_MEMORY || operand.base == REGISTER_PC)
        return (struct value){0};
    return plus(path->registers[operand.base], operand.offset);
}

static struct value read_operand(struct path *path, struct operand operand)
{
    return operand.kind == OPERAND_REGISTER ? path->registers[operand.base]
                                            : load(path, address_of(path, operand));
}

static void write_operand(struct path *path, struct operand operand, struct value value)
{
    if (operand.kind == OPERAND_REGISTER)
        path->registers[operand.base] = value;
    else
        store(path, address_of(path, operand), value);
}

/* Paths */

static struct path path_from(uint64_t pc)
{
    struct path path = {.pc = pc};
    for (unsigned number = 0; number < REGISTER_PC; number++)
        path.registers[number] = (struct value){.is_known = true, .base = (uint8_t)number};
    return path;
}

static void forget(struct path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        path->registers[__builtin_ctz(registers)].is_known = false;
}

static struct value pop(struct path *path)
{
    struct value *stack = &path->registers[REGISTER_STACK];
    struct value value = load(path, *stack);
    *stack = plus(*stack, 8);
    return value;
}

static void execute(struct path *path, const struct instruction *instruction)
{
    struct value *stack = &path->registers[REGISTER_STACK];
    struct operand target = instruction->target;
    switch (instruction->operation) {
    case OPERATION_PUSH:
        store(path, plus(*stack, -8), read_operand(path, instruction->source));
        *stack = plus(*stack, -8);
        break;
    case OPERATION_POP:
        write_operand(path, target, pop(path));
        break;
    case OPERATION_MOVE:
        write_operand(path, target, read_operand(path, instruction->source));
        break;
    case OPERATION_LEA:
        write_operand(path, target, address_of(path, instruction->source));
        break;
    case OPERATION_ADD:
        write_operand(path, target, plus(read_operand(path, target), instruction->immediate));
        break;
    case OPERATION_LEAVE:
        *stack = path->registers[REGISTER_FRAME];
        path->registers[REGISTER_FRAME] = pop(path);
        break;
    case OPERATION_CALL:
        forget(path, ~(REGISTERS_PRESERVED | 1U << REGISTER_STACK) & ((1U << REGISTER_PC) - 1));
        if (!path->aligned.is_known)
            path->aligned = *stack;
        break;
    default:
        forget(path, instruction->changed);
    }
}

/* False if the path has been here before, or goes where we cannot follow. */
static bool take_jump(struct trace *trace, struct path *path, const struct instruction *jump)
{
    uint64_t mark = (uint64_t)(uint32_t)path->registers[REGISTER_STACK].offsets[0] << 1 | 1;
    uint64_t *seen = map_slot(&trace->forks, path->pc);
    if (!seen || *seen || jump->source.kind != OPERAND_NONE) {
        trace->stack_varies |= !seen || (*seen && *seen != mark);
        return false;
    }
    *seen = mark;
    uint64_t near = path->pc;
    uint64_t far = path->pc + (uint64_t)jump->immediate;
    if (jump->operation == OPERATION_BRANCH) {
        /* The way out of a function lies forward, more often than not. */
        path->pc = MIN_OF(near, far);
        if (trace->waiting.count < MOST_PATHS)
            trace->stack_varies |= !vector_append(&trace->waiting, *path);
        far = MAX_OF(near, far);
    }
    path->pc = far;
    return true;
}

/* A path that ran on past a call that never returns, into the next function, is 8 bytes off. */
static bool is_misaligned(const struct path *path, struct value address)
{
    int64_t distance;
    return subtract(address, path->aligned, &distance) && distance % 16;
}

/* Carries out the instruction. False where the path ends. */
static bool advance(struct trace *trace, struct path *path, const struct instruction *instruction)
{
    enum operation operation = instruction->operation;
    if (++trace->steps > MOST_STEPS || operation == OPERATION_STOP || operation == OPERATION_RETURN)
        return false;
    if (operation == OPERATION_CALL && is_misaligned(path, path->registers[REGISTER_STACK]))
        return false;
    path->pc += instruction->length;
    execute(path, instruction);
    return (operation != OPERATION_JUMP && operation != OPERATION_BRANCH) ||
           take_jump(trace, path, instruction);
}

static bool take_next_path(struct trace *trace, struct path *path)
{
    if (!trace->waiting.count || trace->steps > MOST_STEPS)
        return false;
    *path = trace->waiting.items[--trace->waiting.count];
    return true;
}

/* To the return */

static void express_register(struct frame_rule *rule, unsigned number, struct value value,
                             struct value cfa)
{
    if (!value.is_known || (value.loads && value.offsets[value.loads]))
        return;
    if (!value.loads && value.base == number && !value.offsets[0]) {
        rule->kept |= 1U << number;
    } else if (value.loads <= 1) {
        frame_rule_save(rule, number, value.base, value.offsets[0], !value.loads);
    } else {
        int64_t distance;
        value.loads--;
        if (subtract(value, cfa, &distance) && distance == (int32_t)distance)
            frame_rule_save(rule, number, RULE_CFA, (int32_t)distance, false);
    }
}

static bool express(struct path *path, struct frame_rule *rule)
{
    struct value stack = path->registers[REGISTER_STACK];
    struct value cfa = plus(stack, 8);
    if (!cfa.is_known || cfa.loads > 1 || find_store(path, stack) || is_misaligned(path, cfa))
        return false;
    *rule = (struct frame_rule){
        .kind = RULE_CALL,
        .is_derived = true,
        .cfa_base = cfa.base,
        .cfa_is_indirect = cfa.loads,
        .cfa_offset = cfa.offsets[0],
        .cfa_addend = cfa.loads ? cfa.offsets[1] : 0,
    };
    frame_rule_save(rule, REGISTER_PC, RULE_CFA, -8, false);
    for (uint32_t left = REGISTERS_PRESERVED; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        express_register(rule, number, path->registers[number], cfa);
    }
    return true;
}

/* A jump through a fixed slot, as in a PLT stub, is a call that returns in our place. */
static bool leaves_function(const struct instruction *instruction)
{
    return instruction->operation == OPERATION_RETURN ||
           (instruction->operation == OPERATION_JUMP &&
            instruction->source.kind == OPERAND_MEMORY && instruction->source.base == REGISTER_PC);
}

bool trace_to_return(struct mapping *mapping, uint64_t pc, bool is_return,
                     struct frame_rule *rule_ret)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct path path = path_from(pc);
    if (is_return)
        path.aligned = path.registers[REGISTER_STACK];
    for (;;) {
        struct instruction instruction = trace_decode(mapping, path.pc);
        if (leaves_function(&instruction) && express(&path, rule_ret))
            return true;
        if (!advance(&trace, &path, &instruction) && !take_next_path(&trace, &path))
            return false;
    }
}

/* From the prologue */

/* The rule at the end of a path that began at its function's start. */
static bool express_from_start(const struct path *path, struct frame_rule *rule)
{
    struct value cfa = plus(path_from(0).registers[REGISTER_STACK], 8);
    int64_t distance;
    if (!subtract(cfa, path->registers[REGISTER_STACK], &distance) || distance < 8 ||
        distance > INT32_MAX)
        return false;
    *rule = (struct frame_rule){.kind = RULE_CALL,
                                .is_derived = true,
                                .cfa_base = REGISTER_STACK,
                                .cfa_offset = (int32_t)distance};
    frame_rule_save(rule, REGISTER_PC, RULE_CFA, -8, false);
    uint32_t left = REGISTERS_PRESERVED;
    for (size_t i = 0; i < path->store_count; i++) {
        struct value content = path->stores[i].content;
        if (content.is_known && !content.loads && !content.offsets[0] && left >> content.base & 1 &&
            subtract(path->stores[i].address, cfa, &distance) && distance == (int32_t)distance) {
            frame_rule_save(rule, content.base, RULE_CFA, (int32_t)distance, false);
            left &= ~(1U << content.base);
        }
    }
    for (; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        struct value value = path->registers[number];
        if (value.is_known && !value.loads && value.base == number && !value.offsets[0])
            rule->kept |= 1U << number;
    }
    return true;
}

/*
 * Supposes that a function starts at `start`, and looks for a path to the call that returns to
 * `pc`. The stack is aligned at every call and 8 bytes off at a function's start, so a start that
 * is really in the middle of a function fails at its first call.
 */
static bool trace_from_start(struct mapping *mapping, uint64_t start, uint64_t pc, unsigned *steps,
                             struct frame_rule *rule_ret)
{
    CLEANUP(trace_deinit) struct trace trace = {.steps = *steps};
    struct path path = path_from(start);
    path.aligned = plus(path.registers[REGISTER_STACK], 8);
    bool was_found = false;
    for (bool goes_on = true; goes_on && !was_found;) {
        struct instruction instruction = trace_decode(mapping, path.pc);
        struct value stack = path.registers[REGISTER_STACK];
        bool is_sound = stack.is_known && stack.base == REGISTER_STACK && !stack.loads &&
                        stack.offsets[0] <= 0 &&
                        path.pc - start < 2 * (uint64_t)MOST_FUNCTION_BYTES;
        if (is_sound && advance(&trace, &path, &instruction))
            was_found = instruction.operation == OPERATION_CALL && path.pc == pc;
        else
            goes_on = take_next_path(&trace, &path);
    }
    *steps = trace.steps;
    return was_found && express_from_start(&path, rule_ret);
}

static bool may_end_function(const struct instruction *instruction)
{
    enum operation operation = instruction->operation;
    return operation == OPERATION_RETURN || operation == OPERATION_JUMP ||
           operation == OPERATION_CALL || operation == OPERATION_STOP;
}

bool trace_from_prologue(struct mapping *mapping, uint64_t pc, struct frame_rule *rule_ret)
{
    unsigned steps = 0;
    bool was_found = false;
    bool may_start = true;
    /* Decoding that starts inside an instruction soon falls into step. */
    for (uint64_t address = pc - MIN_OF(pc - mapping->start, MOST_FUNCTION_BYTES); address < pc;) {
        uint8_t byte;
        /* Zeros fill the space between sections. */
        if (may_start && mapping_read_code(mapping, address, &byte, 1) && !byte) {
            address++;
            continue;
        }
        struct frame_rule rule;
        if (may_start && trace_from_start(mapping, address, pc, &steps, &rule)) {
            if (was_found && rule.cfa_offset != rule_ret->cfa_offset)
                return false;
            *rule_ret = rule;
            was_found = true;
        }
        struct instruction instruction = trace_decode(mapping, address);
        may_start = may_end_function(&instruction);
        address += MAX_OF(instruction.length, 1);
    }
    return was_found && steps <= MOST_STEPS;
}

/* From the entry */

struct measurement {
    uint64_t pc;
    bool was_reached;
    bool has_calls;
    struct frame_extent there;
    struct frame_extent at_calls; /* The smallest. */
};

static void measure(struct trace *trace, const struct path *path, bool is_call,
                    struct measurement *measurement)
{
    int64_t size;
    if (!subtract(path->registers[REGISTER_FRAME], path->registers[REGISTER_STACK], &size) ||
        size < 0 || size > UINT32_MAX) {
        trace->stack_varies = true;
        return;
    }
    struct frame_extent extent = {(uint32_t)size, path->slack};
    if (path->pc == measurement->pc) {
        trace->stack_varies |= measurement->was_reached && measurement->there.least != extent.least;
        measurement->was_reached = true;
        measurement->there = extent;
    }
    if (is_call && (!measurement->has_calls || extent.least < measurement->at_calls.least)) {
        measurement->has_calls = true;
        measurement->at_calls = extent;
    }
}

/* Like advance, but a path ends with its frame, and aligning the stack only adds slack. */
static bool advance_in_frame(struct trace *trace, struct path *path, struct instruction instruction)
{
    struct operand target = instruction.target;
    bool sets_frame =
        instruction.operation == OPERATION_LEAVE ||
        (instruction.operation != OPERATION_PUSH && instruction.operation != OPERATION_CALL &&
         instruction.changed >> REGISTER_FRAME & 1);
    if (sets_frame && path->has_frame)
        return false;
    if (sets_frame) {
        path->has_frame = true;
        path->slack = 0;
    }
    if (instruction.operation == OPERATION_AND && target.base == REGISTER_STACK &&
        instruction.immediate < 0 && instruction.immediate >= -(int64_t)ARCH_PAGE_SIZE) {
        path->slack += (uint32_t)(-instruction.immediate - 1);
        instruction.changed = 0;
    }
    return advance(trace, path, &instruction);
}

struct frame_extent trace_from_entry(struct mapping *mapping, uint64_t function, uint64_t pc)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct measurement measurement = {.pc = pc};
    struct path path = path_from(function);
    for (bool goes_on = true; goes_on;) {
        struct instruction instruction = trace_decode(mapping, path.pc);
        if (path.has_frame)
            measure(&trace, &path, instruction.operation == OPERATION_CALL, &measurement);
        goes_on = advance_in_frame(&trace, &path, instruction) || take_next_path(&trace, &path);
    }
    if (trace.stack_varies || !(measurement.was_reached || measurement.has_calls))
        return (struct frame_extent){0, FRAME_UNBOUNDED};
    if (measurement.was_reached)
        return measurement.there;
    /* Only a jump table leads there. */
    measurement.at_calls.slack += ARGUMENT_BYTES;
    return measurement.at_calls;
}
