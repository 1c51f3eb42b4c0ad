/* Calls, frames, and the few pieces of hand-written code in C libraries that have no tables. */
#include "recorder/unwind/module.h"
#include "recorder/unwind/x86_64/trace.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})

#define ENDBR64 BYTES("\xf3\x0f\x1e\xfa")

/* mov $15,%rax; syscall */
#define SIGRETURN BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")

/* What only the new thread runs in musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
#define MUSL_CLONE BYTES("\x31\xed\x5f\x41\xff\xd1")

/* Those, and the instructions that end the thread if the call returns. */
#define MUSL_CLONE_BYTES 14U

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

static bool is_in_musl_clone(struct mapping *mapping, uint64_t pc)
{
    for (unsigned offset = 0; offset <= MUSL_CLONE_BYTES; offset++) {
        if (has_code(mapping, pc - offset, MUSL_CLONE))
            return true;
    }
    return false;
}

/* Code made at run time need not align its stack, which is how a prologue is told from the rest. */
static bool trace_either_way(struct mapping *mapping, uint64_t pc, bool is_return,
                             struct frame_rule *rule_ret)
{
    return trace_to_return(mapping, pc, is_return, rule_ret) ||
           (is_return && mapping->binary->module && trace_from_prologue(mapping, pc, rule_ret));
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
    if (is_in_entry_point(mapping, pc) || is_in_musl_clone(mapping, pc))
        return;
    if (has_code(mapping, pc, SIGRETURN) || (!is_return && has_code(mapping, pc - 7, SIGRETURN)))
        make_signal_rule(rule_ret);
    else if (!trace_either_way(mapping, pc, is_return, rule_ret))
        *rule_ret = (struct frame_rule){.kind = RULE_NONE};
}

/* glibc's clone and clone3 end their tables before: syscall; test %rax,%rax; jl; jz; ret */
static bool follows_glibc_clone(struct mapping *mapping, uint64_t pc)
{
    return has_code(mapping, pc - 2, BYTES("\x0f\x05\x48\x85\xc0\x7c")) &&
           has_code(mapping, pc + 5, BYTES("\x74\x01\xc3"));
}

/* Both threads run what lies between its system call and MUSL_CLONE: test %eax,%eax; jnz */
static bool follows_musl_clone(struct mapping *mapping, uint64_t pc)
{
    return has_code(mapping, pc + 4, MUSL_CLONE) || has_code(mapping, pc + 2, MUSL_CLONE);
}

bool code_is_new_thread(struct mapping *mapping, const struct registers *registers)
{
    uint64_t pc = registers->values[REGISTER_PC];
    return registers_know(registers, REGISTER_RAX) && registers->values[REGISTER_RAX] == 0 &&
           (follows_glibc_clone(mapping, pc) || follows_musl_clone(mapping, pc));
}

bool code_is_return_site(struct mapping *mapping, uint64_t address)
{
    for (unsigned length = 2; length <= MOST_CALL_BYTES; length++) {
        struct instruction call = trace_decode(mapping, address - length);
        if (call.operation == OPERATION_CALL && call.length == length)
            return true;
    }
    return has_code(mapping, address, SIGRETURN);
}

struct frame_extent code_measure_frame(struct mapping *mapping, uint64_t function, uint64_t pc,
                                       const struct frame_rule *rule)
{
    /* An epilogue that does without the frame pointer gives the size away. */
    struct frame_rule way_out;
    if (!rule->cfa_is_indirect && trace_to_return(mapping, pc, true, &way_out) &&
        way_out.cfa_base == REGISTER_STACK && !way_out.cfa_is_indirect &&
        way_out.cfa_offset >= rule->cfa_offset)
        return (struct frame_extent){(uint32_t)way_out.cfa_offset - (uint32_t)rule->cfa_offset, 0};
    if (!function)
        return (struct frame_extent){0, FRAME_UNBOUNDED};
    /* libffi calls from its record, unless arguments go on the stack: mov (%rsp),%r10; lea
     * (%rdi,%rsi),%rax */
    if (has_code(mapping, past_endbr(mapping, function), BYTES("\x4c\x8b\x14\x24\x48\x8d\x04\x37")))
        return (struct frame_extent){0, 0};
    return trace_from_entry(mapping, function, pc);
}
