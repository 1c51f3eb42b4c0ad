#include "tests/unit/unwind_code.h"

#include "recorder/unwind/aarch64/trace.h"

bool pass_instruction(struct mapping *mapping, uint64_t *pc)
{
    *pc += AARCH64_INSTRUCTION_SIZE;
    return trace_is_call(trace_fetch(mapping, *pc - AARCH64_INSTRUCTION_SIZE));
}

bool derive_from_epilogue(struct mapping *mapping, uint64_t pc, struct frame_rule *rule_ret)
{
    return trace_to_return(mapping, pc, true, rule_ret);
}

/* The hints sign and check the return address. */
__asm__(".pushsection .text\n"
        ".globl without_tables\n"
        ".type without_tables, %function\n"
        "without_tables:\n"
        "    hint #25\n"
        "    sub sp, sp, #48\n"
        "    stp x19, x29, [sp]\n"
        "    str x30, [sp, #24]\n"
        "    mov x29, sp\n"
        "    sub x9, sp, #300\n"
        "    and sp, x9, #-256\n"
        "    mov x19, #3\n"
        "1:  fadd d0, d0, d1\n"
        "    subs x19, x19, #1\n"
        "    b.ne 1b\n"
        "    blr x0\n"
        "    mov sp, x29\n"
        "    ldr x30, [sp, #24]\n"
        "    ldp x19, x29, [sp], #48\n"
        "    hint #29\n"
        "    ret\n"
        ".popsection\n");
