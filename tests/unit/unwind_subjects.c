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

APART static void with_named_leaf(void)
{
    subject_leaf();
    KEEP(0);
}

APART void through_named_calls(void (*leaf)(void), unsigned size)
{
    with_named_leaf();
    KEEP(leaf);
    KEEP(size);
}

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
