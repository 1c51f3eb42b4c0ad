#include "tests/unit/unwind_code.h"

#include "recorder/unwind/x86_64/trace.h"

bool pass_instruction(struct mapping *mapping, uint64_t *pc)
{
    struct instruction instruction = trace_decode(mapping, *pc);
    *pc += MAX_OF(instruction.length, 1);
    return instruction.operation == OPERATION_CALL;
}

bool derive_from_epilogue(struct mapping *mapping, uint64_t pc, struct frame_rule *rule_ret)
{
    return trace_to_return(mapping, pc, true, rule_ret);
}

__asm__(".pushsection .text\n"
        ".globl without_tables\n"
        "without_tables:\n"
        "    sub $40, %rsp\n"
        "    mov %rbx, (%rsp)\n"
        "    mov %rbp, 8(%rsp)\n"
        "    mov %rsp, %rbx\n"
        "    sub $300, %rsp\n"
        "    and $-256, %rsp\n"
        "    mov $3, %ebp\n"
        "1:  addps %xmm1, %xmm0\n"
        "    dec %ebp\n"
        "    jnz 1b\n"
        "    call *%rdi\n"
        "    mov %rbx, %rsp\n"
        "    mov (%rsp), %rbx\n"
        "    mov 8(%rsp), %rbp\n"
        "    add $40, %rsp\n"
        "    ret\n"
        ".popsection\n");
