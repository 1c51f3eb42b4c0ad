/*
 * Starts children that do what a traced process cannot. Usage: fresh_children TIMES SET_ID_COPY
 *
 * Known answer: it prints "untraceable 0 unprivileged 0". Half of the children ask to be traced, as
 * a debugger's do, and half run a set-user-id copy of this program, which checks its privileges.
 */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "harm.h"

static bool child_fails(char *program)
{
    if (must(fork()) == 0) {
        work(300);
        _exit(program ? execl(program, program, NULL) : ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
    }
    int status;
    must(wait(&status));
    return status != 0;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return geteuid() == getuid();
    int untraceable = 0;
    int unprivileged = 0;
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--) {
        untraceable += child_fails(NULL);
        unprivileged += child_fails(arguments[2]);
    }
    printf("untraceable %d unprivileged %d\n", untraceable, unprivileged);
    return 0;
}
