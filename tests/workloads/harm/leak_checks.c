/*
 * Has LeakSanitizer look for leaks, as it does at exit: a helper traces every thread.
 * Usage: leak_checks COUNT
 *
 * Known answer: built with -fsanitize=leak, it prints "leaks 0".
 */
#include <dlfcn.h>

#include "harm.h"

int main(int count, char **arguments)
{
    int (*check)(void);
    *(void **)&check = dlsym(RTLD_DEFAULT, "__lsan_do_recoverable_leak_check");
    if (count < 2 || !check)
        return 2;
    int leaks = 0;
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--) {
        work(200 + i * 37 % 200);
        leaks += check();
    }
    printf("leaks %d\n", leaks);
    return 0;
}
