/* Spends its time in main > outer > middle (inlined) > inner (inlined) > spin. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void spin(void)
{
    for (int i = 0; i < 100000; i++)
        sink += 1;
}

__attribute__((always_inline)) static inline void inner(void)
{
    spin(); /* inner's call */
    sink += 2;
}

__attribute__((always_inline)) static inline void middle(void)
{
    sink += 3;
    inner(); /* middle's call */
}

__attribute__((noinline)) static void outer(void)
{
    middle(); /* outer's call */
    if (sink == 1)
        abort();
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        outer();
    return 0;
}
