/*
 * Has a second thread call exec while the others compute and write. Usage: exec_race TIMES
 *
 * Known answer: it prints "done".
 */
#include <fcntl.h>
#include <pthread.h>

#include "harm.h"

static char **own_arguments;
static char block[4 << 20];
static int ends[2];

static void *compute(void *unused)
{
    work(INT32_MAX);
    return unused;
}

static void *replace_program(void *unused)
{
    char times[24];
    snprintf(times, sizeof(times), "%ld", strtol(own_arguments[1], NULL, 10) - 1);
    static char space[1 << 16];
    for (int64_t end = now_us() + 1000 + now_us() % 1000; now_us() < end;)
        must(read(ends[0], space, sizeof(space)));
    must(execl(own_arguments[0], own_arguments[0], times, NULL));
    return unused;
}

int main(int count, char **arguments)
{
    if (count < 2 || strtol(arguments[1], NULL, 10) == 0)
        return puts("done") < 0;
    own_arguments = arguments;
    must(pipe2(ends, O_CLOEXEC));
    pthread_t thread;
    pthread_create(&thread, NULL, compute, NULL);
    pthread_create(&thread, NULL, replace_program, NULL);
    while (write(ends[1], block, sizeof(block)) == sizeof(block)) {
    }
    return 1;
}
