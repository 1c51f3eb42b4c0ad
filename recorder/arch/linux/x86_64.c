#include "formats/base/cursor.h"
#include "recorder/arch/linux/convention.h"

#define CALL_INSTRUCTION_SIZE 2
#define CODE_SEGMENT_64_BIT 0x33

struct system_call convention_call(const struct user_regs_struct *registers)
{
    /*
     * The syscall instruction leaves its return address in rcx. On the way into a signal handler
     * the call's number lingers, but the registers are the handler's.
     */
    const struct user_regs_struct *r = registers;
    bool is_returning = r->cs == CODE_SEGMENT_64_BIT && r->rcx == r->rip;
    return (struct system_call){is_returning ? (long)r->orig_rax : -1,
                                {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
}

int64_t convention_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->rax;
}

void convention_set_result(struct user_regs_struct *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

void convention_call_again(struct user_regs_struct *registers, const struct system_call *call)
{
    registers->rip -= CALL_INSTRUCTION_SIZE;
    registers->orig_rax = UINT64_MAX; /* Or the kernel might restart the old call as well. */
    registers->rax = (uint64_t)call->number;
    convention_set_arguments(registers, call);
}

void convention_set_arguments(struct user_regs_struct *registers, const struct system_call *call)
{
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

struct registers convention_registers(const struct user_regs_struct *registers)
{
    const struct user_regs_struct *r = registers;
    return (struct registers){
        .values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                   r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip},
        .known = REGISTERS_ALL,
    };
}

uint64_t convention_thread_pointer(const struct user_regs_struct *registers)
{
    return registers->fs_base;
}

struct registers convention_sleeper(const struct system_call *call, uint64_t stack_pointer,
                                    uint64_t pc)
{
    /* vfork keeps its return address in rdi. */
    return (struct registers){
        .values = {[REGISTER_STACK] = stack_pointer,
                   [REGISTER_PC] = pc,
                   [REGISTER_RDI] = call->arguments[0]},
        .known = REGISTER_BIT(REGISTER_STACK) | REGISTER_BIT(REGISTER_PC) |
                 (call->number >= 0 ? REGISTER_BIT(REGISTER_RDI) : 0),
    };
}

uint64_t os_interrupted_stack_pointer(const void *copy, size_t size)
{
    /* A signal frame saves rsp, rip, the flags, and then cs, gs, fs and ss in one word. */
    const uint64_t user_segments = UINT64_C(0x002b000000000033);
    const size_t distance = 3 * sizeof(uint64_t);
    uint64_t outermost = 0;
    struct cursor segments = cursor_over(copy, size);
    struct cursor stack_pointers = segments;
    for (cursor_seek(&segments, distance); cursor_left(&segments);) {
        uint64_t stack_pointer = cursor_u64(&stack_pointers);
        if (cursor_u64(&segments) == user_segments)
            outermost = stack_pointer;
    }
    return outermost;
}
