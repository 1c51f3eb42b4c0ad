/* Calls, stubs, and the few pieces of hand-written code in C libraries that have no tables. */
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"
#include "recorder/unwind/x86_64/trace.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})

#define ENDBR64 BYTES("\xf3\x0f\x1e\xfa")

/* mov $15,%rax; syscall */
#define SIGRETURN BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")

/* Of the registers in Linux's ucontext_t. */
#define SIGNAL_REGISTERS_OFFSET 40

#define MOST_CALL_BYTES 8U

static bool has_code(struct mapping *mapping, uint64_t address, struct bytes code)
{
    uint8_t found[16];
    return mapping_read_code(mapping, address, found, code.size) == code.size &&
           memcmp(found, code.data, code.size) == 0;
}

static uint64_t past_endbr(struct mapping *mapping, uint64_t address)
{
    return address + (has_code(mapping, address, ENDBR64) ? ENDBR64.size : 0);
}

/* The entry points of glibc's loader and of musl have no tables. They end with their first jump. */
static bool is_in_entry_point(struct mapping *mapping, uint64_t pc)
{
    uint64_t entry = mapping->binary->module ? module_entry(mapping->binary->module) : 0;
    uint64_t address = entry + mapping->bias;
    if (!entry || pc - address > 128)
        return false;
    address = past_endbr(mapping, address);
    if (!has_code(mapping, address, BYTES("\x48\x89\xe7\xe8")) && /* mov %rsp,%rdi; call */
        !has_code(mapping, address, BYTES("\x48\x31\xed")) &&     /* xor %rbp,%rbp */
        !has_code(mapping, address, BYTES("\x31\xed")))
        return false;
    while (address < pc) {
        struct instruction instruction = trace_decode(mapping, address);
        address += instruction.length;
        if (instruction.operation == OPERATION_STOP || instruction.operation == OPERATION_JUMP ||
            instruction.operation == OPERATION_RETURN)
            return false;
    }
    return true;
}

/* musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
static bool is_in_thread_entry(struct mapping *mapping, uint64_t pc)
{
    return has_code(mapping, pc - 6, BYTES("\x31\xed\x5f\x41\xff\xd1"));
}

static void make_signal_rule(struct frame_rule *rule)
{
    static const uint8_t order[REGISTER_COUNT] = {
        REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13,
        REGISTER_R14, REGISTER_R15, REGISTER_RDI, REGISTER_RSI, REGISTER_RBP, REGISTER_RBX,
        REGISTER_RDX, REGISTER_RAX, REGISTER_RCX, REGISTER_RSP, REGISTER_RIP};
    *rule = (struct frame_rule){.kind = RULE_SIGNAL, .cfa_base = REGISTER_STACK};
    for (int32_t i = 0; i < REGISTER_COUNT; i++)
        frame_rule_save(rule, order[i], REGISTER_STACK, SIGNAL_REGISTERS_OFFSET + 8 * i, false);
}

void code_derive_rule(struct mapping *mapping, uint64_t pc, bool is_return,
                      struct frame_rule *rule_ret)
{
    *rule_ret = (struct frame_rule){.kind = RULE_ROOT};
    if (is_in_entry_point(mapping, pc) || (is_return && is_in_thread_entry(mapping, pc)))
        return;
    if (has_code(mapping, pc, SIGRETURN) || (!is_return && has_code(mapping, pc - 7, SIGRETURN)))
        make_signal_rule(rule_ret);
    else if (!trace_to_return(mapping, pc, is_return, rule_ret))
        *rule_ret = (struct frame_rule){.kind = RULE_NONE};
}

/* glibc's clone and clone3 end their tables before: syscall; test %rax,%rax; jl; jz; ret */
bool code_is_new_thread(struct mapping *mapping, const struct registers *registers)
{
    uint64_t pc = registers->values[REGISTER_PC];
    return registers_know(registers, REGISTER_RAX) && registers->values[REGISTER_RAX] == 0 &&
           has_code(mapping, pc - 2, BYTES("\x0f\x05\x48\x85\xc0\x7c")) &&
           has_code(mapping, pc + 5, BYTES("\x74\x01\xc3"));
}

static bool find_call(struct mapping *mapping, uint64_t end, struct instruction *call_ret)
{
    /* The usual lengths come first: their last bytes may look like a shorter call. */
    static const uint8_t lengths[] = {5, 6, 2, 3, 4, 7, MOST_CALL_BYTES};
    for (size_t i = 0; i < ARRAY_COUNT(lengths); i++) {
        *call_ret = trace_decode(mapping, end - lengths[i]);
        if (call_ret->operation == OPERATION_CALL && call_ret->length == lengths[i])
            return true;
    }
    return false;
}

bool code_is_return_site(struct mapping *mapping, uint64_t address)
{
    struct instruction call;
    return find_call(mapping, address, &call) || has_code(mapping, address, SIGRETURN);
}

/* Where a call or jump that ends at `end` leads, or 0. */
static uint64_t destination(const struct mapping *mapping, const struct instruction *instruction,
                            uint64_t end)
{
    struct operand source = instruction->source;
    uint64_t stored;
    if (source.kind == OPERAND_NONE)
        return end + (uint64_t)instruction->immediate;
    if (source.kind == OPERAND_MEMORY && source.base == REGISTER_PC &&
        target_read(mapping->pid, end + (uint64_t)source.offset, &stored, sizeof(stored)))
        return stored;
    return 0;
}

uint64_t code_call_target(const struct address_space *space, uint64_t address)
{
    struct instruction call;
    struct mapping *mapping = address_space_find(space, address - 1);
    if (!mapping || !mapping_prepare(mapping) || !find_call(mapping, address, &call))
        return 0;
    uint64_t target = destination(mapping, &call, address);
    if (!mapping_contains(mapping, target))
        return target;
    uint64_t first = past_endbr(mapping, target);
    struct instruction stub = trace_decode(mapping, first);
    return stub.operation == OPERATION_JUMP ? destination(mapping, &stub, first + stub.length)
                                            : target;
}
