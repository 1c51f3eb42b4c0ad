/*
 * Spins below a function that only an unwind table can pass: it never returns, and realigns its
 * stack. With an argument it spins in a function whose table is wrong instead.
 */
#include <stdlib.h>
#include <time.h>

static __attribute__((noinline, used)) void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
    exit(0);
}

void realigned(void);
__asm__(".cfi_sections .debug_frame");
__asm__(".text\n"
        ".type realigned, @function\n"
        "realigned:\n"
        ".cfi_startproc\n"
        "push %rbx\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx\n"
        ".cfi_def_cfa_register %rbx\n"
        "sub $200, %rsp\n"
        "and $-64, %rsp\n"
        "call spin\n"
        "ud2\n"
        ".cfi_endproc\n"
        ".size realigned, . - realigned\n");

/* Counts down. Its table lacks the room that it makes, as BOLT's do after inlining. */
void misdescribed(int count);
__asm__(".text\n"
        ".type misdescribed, @function\n"
        "misdescribed:\n"
        ".cfi_startproc\n"
        "push $0\n"
        "1: dec %edi\n"
        "jnz 1b\n"
        "pop %rax\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size misdescribed, . - misdescribed\n");

int main(int argc, char **argv)
{
    (void)argv;
    while (argc > 1 && clock() < CLOCKS_PER_SEC / 5)
        misdescribed(1000000);
    realigned();
    return 1;
}
