#include "formats/base/cursor.h"
#include "recorder/arch/linux/convention.h"

/* A signal frame saves x0 to x30, sp, pc and pstate. After padding comes the record of the FPU. */
#define FPU_RECORD_HEADER UINT64_C(0x0000021046508001)
#define FROM_SAVED_STACK_POINTER_TO_FPU 32U

struct system_call convention_call(const struct user_regs_struct *registers)
{
    struct system_call call = {.number = (int)registers->regs[REGISTER_X8]};
    for (size_t i = 0; i < ARRAY_COUNT(call.arguments); i++)
        call.arguments[i] = registers->regs[i];
    return call;
}

int64_t convention_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->regs[REGISTER_X0];
}

void convention_set_result(struct user_regs_struct *registers, int64_t result)
{
    registers->regs[REGISTER_X0] = (uint64_t)result;
}

void convention_call_again(struct user_regs_struct *registers, const struct system_call *call)
{
    registers->pc -= AARCH64_INSTRUCTION_SIZE;
    registers->regs[REGISTER_X8] = (uint64_t)call->number;
    convention_set_arguments(registers, call);
}

void convention_set_arguments(struct user_regs_struct *registers, const struct system_call *call)
{
    for (size_t i = 0; i < ARRAY_COUNT(call->arguments); i++)
        registers->regs[i] = call->arguments[i];
}

struct registers convention_registers(const struct user_regs_struct *registers)
{
    struct registers all = {
        .values = {[REGISTER_STACK] = registers->sp, [REGISTER_PC] = registers->pc},
        .known = REGISTERS_ALL,
    };
    memcpy(all.values, registers->regs, sizeof(registers->regs));
    return all;
}

uint64_t convention_thread_pointer(const struct user_regs_struct *registers)
{
    (void)registers;
    return 0;
}

struct registers convention_sleeper(const struct system_call *call, uint64_t stack_pointer,
                                    uint64_t pc)
{
    (void)call;
    return (struct registers){
        .values = {[REGISTER_STACK] = stack_pointer, [REGISTER_PC] = pc},
        .known = REGISTER_BIT(REGISTER_STACK) | REGISTER_BIT(REGISTER_PC),
    };
}

uint64_t os_interrupted_stack_pointer(const void *copy, size_t size)
{
    uint64_t outermost = 0;
    struct cursor headers = cursor_over(copy, size);
    struct cursor stack_pointers = headers;
    for (cursor_seek(&headers, FROM_SAVED_STACK_POINTER_TO_FPU); cursor_left(&headers);) {
        uint64_t stack_pointer = cursor_u64(&stack_pointers);
        if (cursor_u64(&headers) == FPU_RECORD_HEADER)
            outermost = stack_pointer;
    }
    return outermost;
}
