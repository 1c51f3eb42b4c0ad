/*
 * Truth: it starts itself in every way that the C library has. The child of way N keeps 64 MiB + N
 * bytes, and prints its arguments, its environment and its descriptors.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "launches"
#define PATH "./" NAME
#define WAYS 12

static void *volatile kept;

static int be_child(char **arguments, char **environment)
{
    kept = malloc((64 << 20) + strtoul(arguments[1], NULL, 10));
    for (char **word = arguments; *word; word++)
        printf("argument %s\n", *word);
    for (char **entry = environment; *entry; entry++)
        printf("variable %s\n", *entry);
    for (int fd = 0; fd < 1024; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("descriptor %d\n", fd);
    }
    return 0;
}

/* Returns if it fails. */
static void replace(int way, char **arguments, char **environment)
{
    if (way == 0)
        execve(PATH, arguments, environment);
    if (way == 1)
        execv(PATH, arguments);
    if (way == 2)
        execvp(NAME, arguments);
    if (way == 3)
        execvpe(NAME, arguments, environment);
    if (way == 4)
        execl(PATH, NAME, arguments[1], NULL);
    if (way == 5)
        execlp(NAME, NAME, arguments[1], NULL);
    if (way == 6)
        execle(PATH, NAME, arguments[1], NULL, environment);
    if (way == 7 && clearenv() == 0)
        execv(PATH, arguments);
}

static int start(int way)
{
    char number[16];
    char command[64];
    snprintf(number, sizeof(number), "%d", way);
    snprintf(command, sizeof(command), NAME " %d 'it'\\''s' \"$0\"", way);
    char *arguments[] = {NAME, number, NULL};
    char *environment[] = {"FIRST=1", "LD_PRELOAD=", "LAST=2", NULL};
    pid_t pid;
    int status = 1;
    if (way == 10)
        return system(command); /* NOLINT(cert-env33-c) */
    if (way == 11) {
        FILE *stream = popen(command, "w"); /* NOLINT(cert-env33-c) */
        return stream ? pclose(stream) : 1;
    }
    if (way == 8 && posix_spawn(&pid, PATH, NULL, NULL, arguments, environment))
        return 1;
    if (way == 9) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, 7);
        if (posix_spawnp(&pid, NAME, &actions, NULL, arguments, environ))
            return 1;
    }
    if (way < 8 && fork() == 0) {
        replace(way, arguments, environment);
        _exit(1);
    }
    wait(&status);
    return status;
}

int main(int count, char **arguments, char **environment)
{
    if (count > 1)
        return be_child(arguments, environment);
    setenv("PATH", "/nowhere:.", 1);
    for (int way = 0; way < WAYS; way++) {
        if (start(way))
            return 1;
    }
    execl("./missing", "missing", NULL);
    return errno != ENOENT;
}
