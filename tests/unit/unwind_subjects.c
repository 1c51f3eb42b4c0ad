/* Built with frame pointers, and without sanitizers, which would reshape the frames. */
#include "tests/unit/unwind_subjects.h"

#include <time.h>

#define APART __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

APART void subject_leaf(void)
{
    KEEP(0);
}

APART void subject_library_leaf(void)
{
    struct timespec step;
    clock_getres(CLOCK_MONOTONIC, &step);
}

APART void with_fixed_frame(void (*leaf)(void), unsigned size)
{
    char untouched[2048];
    KEEP(untouched + size);
    leaf();
    KEEP(untouched);
}

APART void with_growing_frame(void (*leaf)(void), unsigned size)
{
    char *untouched = __builtin_alloca(size);
    KEEP(untouched);
    leaf();
    KEEP(untouched);
}

APART void with_aligned_frame(void (*leaf)(void), unsigned size)
{
    _Alignas(64) char untouched[512];
    KEEP(untouched + size);
    leaf();
    KEEP(untouched);
}

APART void with_realigned_growing_frame(void (*leaf)(void), unsigned size)
{
    _Alignas(64) char aligned[128];
    char *grown = __builtin_alloca(size);
    KEEP(aligned);
    KEEP(grown);
    leaf();
    KEEP(aligned);
}

APART void through_direct_call(void (*leaf)(void), unsigned size)
{
    with_growing_frame(leaf, size);
    KEEP(leaf);
}

APART void leave_stale_records(void (*leaf)(void), unsigned size)
{
    char padding[256];
    KEEP(padding);
    through_direct_call(leaf, size);
    KEEP(padding);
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

__asm__(".pushsection .text\n"
        ".globl with_huge_register, with_deep_states\n"
        "with_huge_register:\n"
        "    .cfi_startproc\n"
        "    .cfi_escape 0x07, 0xff, 0xff, 0xff, 0x1f\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "with_deep_states:\n"
        "    .cfi_startproc\n"
        "    .rept 1000\n"
        "    .cfi_escape 0x0a\n"
        "    .endr\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".popsection\n");
