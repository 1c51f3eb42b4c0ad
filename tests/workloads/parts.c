/*
 * gcc splits `split` and `rejoined` after their first test. It calls the rest of the first as
 * split.part.0, and inlines the rest of the second again. Only `recursive` calls itself, twice.
 */
#include <stdio.h>
#include <time.h>

static volatile long sink;

/* Too long for gcc to inline whole, and different each time so that no two copies are merged. */
#define SPIN(count)                           \
    for (long i = 0; i < (count); i++) {      \
        sink += i;                            \
        if (sink == -__LINE__) {              \
            printf("%ld %ld\n", i, sink);     \
            printf("%ld %ld\n", sink, i);     \
            printf("%ld %ld\n", sink, i * 3); \
            printf("%ld %ld\n", i * 5, sink); \
        }                                     \
    }

static void split(long count)
{
    if (count < 0)
        return;
    SPIN(count)
}

void rejoined(long count);
void rejoined(long count)
{
    if (count < 0)
        return;
    SPIN(count)
}

static void recursive(long count, int calls_left)
{
    if (calls_left) {
        recursive(count, calls_left - 1);
        sink++;
        return;
    }
    SPIN(count)
}

int main(int argc, char **argv)
{
    (void)argv;
    void (*volatile out_of_line)(long) = rejoined;
    while (clock() < CLOCKS_PER_SEC / 2) {
        split(argc * 500000L);
        split(argc * 500001L);
        out_of_line(argc * 1000000L);
        recursive(argc * 1000000L, argc + 1);
    }
    return 0;
}
