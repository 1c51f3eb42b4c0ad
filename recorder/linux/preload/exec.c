/*
 * Gets the library into each new program, and leaves no trace there.
 *
 * LD_PRELOAD names a descriptor of the new process itself, so nobody can put another file in its
 * place. The library closes that, and restores the environment, before the program starts. At each
 * exec it adds both again, but only if rec still runs and the loader will take it.
 *
 * These functions may run after vfork, so what they build is on the stack.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "recorder/linux/preload/handover.h"
#include "recorder/linux/preload/loadable.h"

#define MOST_STACK_BYTES (32U << 10)
#define NUMBER_SIZE 16U

/* The kernel's answer to an environment that has grown too long, and ours to other obstacles. */
#define CANNOT_ADD E2BIG

/* A call of the exec or posix_spawn family. */
struct launch {
    const char *program;
    bool searches;
    char *const *arguments;
    char *const *environment;

    bool spawns;
    pid_t *pid_ret;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* The start of glibc's posix_spawn_file_actions_t. An action has always had this size. */
struct glibc_actions {
    int capacity;
    int count;
    struct glibc_action {
        enum {
            GLIBC_DUP2 = 1,
            GLIBC_OPEN
        } kind;
        _Alignas(8) int fds[2];
        uint64_t rest[2];
    } * items;
};

/* The start of musl's, which is a list. */
struct musl_actions {
    int unused[2];
    struct musl_action {
        struct musl_action *next;
        struct musl_action *previous;
        int kind;
        int fd;
    } * first;
};

/* By whether they search PATH. */
static __typeof__(execve) *real_exec[2];
static __typeof__(posix_spawn) *real_spawn[2];

static __typeof__(system) *real_system;
static __typeof__(popen) *real_popen;

/* musl has none. */
#ifndef __GLIBC__
void *dlvsym(void *handle, const char *name, const char *version);
#endif
#pragma weak dlvsym

/*
 * Before glibc 2.36, dlsym finds the oldest version (its bug 14932). On x86-64, that posix_spawn
 * gives a file to the shell where the current one fails.
 */
static void *find_spawn(const char *name)
{
    void *current = dlvsym ? dlvsym(RTLD_NEXT, name, "GLIBC_2.15") : NULL;
    void *oldest = current ? dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5") : NULL;
    void *found = dlsym(RTLD_NEXT, name);
    return found == oldest ? current : found;
}

/* Another library's constructor may need them before ours has run. */
static void find_real_functions(void)
{
    if (real_popen)
        return;
    real_exec[false] = dlsym(RTLD_NEXT, "execve");
    real_exec[true] = dlsym(RTLD_NEXT, "execvpe");
    real_spawn[false] = find_spawn("posix_spawn");
    real_spawn[true] = find_spawn("posix_spawnp");
    real_system = dlsym(RTLD_NEXT, "system");
    real_popen = dlsym(RTLD_NEXT, "popen");
}

static void close_quietly(int fd)
{
    int saved_errno = errno;
    syscall(SYS_close, fd);
    errno = saved_errno;
}

/* The environment is restored in place, since main gets the same array. */
static __attribute__((constructor)) void arrive(void)
{
    int saved_errno = errno;
    find_real_functions();
    errno = saved_errno;
    char **entry;
    int fd = handover_start(&entry);
    if (fd < 0)
        return;
    char *rest = *entry + strlen(VARIABLE PRELOAD_PATH);
    rest += strspn(rest, "0123456789");
    size_t size = strlen(*entry);
    size_t kept = *rest ? strlen(VARIABLE) + strlen(rest + 1) : 0;
    memmove(*entry + strlen(VARIABLE), rest + 1, strlen(rest));
    memset(*entry + kept, 0, size - kept);
    for (; !kept && *entry; entry++)
        entry[0] = entry[1];
    close_quietly(fd);
}

/* Otherwise a program built with AddressSanitizer refuses to run behind another library. */
EXPORTED const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}

/* exec and posix_spawn */

static int call_real(const struct launch *launch)
{
    if (!launch->spawns)
        return real_exec[launch->searches](launch->program, launch->arguments, launch->environment);
    return real_spawn[launch->searches](launch->pid_ret, launch->program, launch->actions,
                                        launch->attributes, launch->arguments, launch->environment);
}

/* The program takes our descriptor's number to be free, and may want it for the child. */

static bool glibc_uses(const struct glibc_actions *actions, int fd)
{
    for (int i = 0; i < actions->count; i++) {
        const struct glibc_action *action = &actions->items[i];
        if ((action->kind == GLIBC_DUP2 && (action->fds[0] == fd || action->fds[1] == fd)) ||
            (action->kind == GLIBC_OPEN && action->fds[0] == fd))
            return true;
    }
    return false;
}

static bool musl_uses(const posix_spawn_file_actions_t *actions, int fd)
{
    struct musl_actions list = {0};
    if (actions)
        memcpy(&list, actions, sizeof(list));
    const struct musl_action *action = list.first;
    while (action && action->fd != fd)
        action = action->next;
    return action;
}

/*
 * glibc's actions can close every descriptor, as Python's subprocess has them do. So a last one
 * opens the library again, through this process, which waits meanwhile. There is no function that
 * copies actions. musl's close only the descriptors that they name.
 */
static int spawn(struct launch launch, int fd)
{
    char pid[NUMBER_SIZE] = "";
    char path[3 * NUMBER_SIZE];
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", pid, sizeof(pid) - 1);
    snprintf(path, sizeof(path), "/proc/%s/fd/%d", pid, fd);
    posix_spawn_file_actions_t last = {0};
    posix_spawn_file_actions_t joined = {0};
    struct glibc_actions added;
    struct glibc_actions all = {0};
    if (posix_spawn_file_actions_addopen(&last, fd, path, O_RDONLY, 0))
        return CANNOT_ADD;
    memcpy(&added, &last, sizeof(added));
    if (launch.actions)
        memcpy(&all, launch.actions, sizeof(all));
    size_t size = (size_t)all.count * sizeof(*all.items);
    int result = CANNOT_ADD;
    bool is_glibc = added.count == 1;
    if (!is_glibc && !musl_uses(launch.actions, fd)) {
        syscall(SYS_fcntl, fd, F_SETFD, 0);
        result = call_real(&launch);
    } else if (is_glibc && size <= MOST_STACK_BYTES && !glibc_uses(&all, fd) &&
               prctl(PR_GET_DUMPABLE) == 1) {
        void *room = __builtin_alloca(size + sizeof(*all.items));
        all.items = size ? memcpy(room, all.items, size) : room;
        all.items[all.count] = added.items[0];
        all.capacity = ++all.count;
        launch.actions = memcpy(&joined, &all, sizeof(all));
        result = call_real(&launch);
    }
    posix_spawn_file_actions_destroy(&last);
    return result;
}

static int run(struct launch bare)
{
    find_real_functions();
    size_t count = 0;
    const char *others = NULL;
    bool is_wanted = true;
    for (; bare.environment && bare.environment[count]; count++) {
        if (starts_with(bare.environment[count], VARIABLE)) {
            /* A rec inside this recording brings a library of its own. */
            is_wanted &= !others && !starts_with(bare.environment[count], VARIABLE PRELOAD_PATH);
            others = bare.environment[count];
        }
    }
    size_t list_size = (count + 2) * sizeof(char *);
    size_t entry_size = sizeof(VARIABLE PRELOAD_PATH) + NUMBER_SIZE + (others ? strlen(others) : 0);
    is_wanted &= list_size + entry_size <= MOST_STACK_BYTES;
    int fd = is_wanted ? handover_open_library() : -1;
    if (fd < 0 || loadability_of(bare.program, bare.searches) != LOADABLE) {
        close_quietly(fd);
        return call_real(&bare);
    }

    char *entry = __builtin_alloca(entry_size);
    snprintf(entry, entry_size, VARIABLE PRELOAD_PATH "%d%s%s", fd, others ? ":" : "",
             others ? others + strlen(VARIABLE) : "");
    char **environment = __builtin_alloca(list_size);
    for (size_t i = 0; i < count; i++)
        environment[i] = bare.environment[i] == others ? entry : bare.environment[i];
    environment[count] = others ? NULL : entry;
    environment[count + 1] = NULL;
    struct launch launch = bare;
    launch.environment = environment;
    if (!launch.spawns)
        syscall(SYS_fcntl, fd, F_SETFD, 0);
    int result = launch.spawns ? spawn(launch, fd) : call_real(&launch);
    close_quietly(fd);
    return (launch.spawns ? result : errno) == CANNOT_ADD ? call_real(&bare) : result;
}

static int exec(const char *program, bool searches, char *const *arguments,
                char *const *environment)
{
    return run((struct launch){program, searches, arguments, .environment = environment});
}

static int exec_list(const char *program, bool searches, bool has_environment, const char *first,
                     va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counted, char *))
        count++;
    va_end(counted);
    char **arguments = __builtin_alloca((count + 1) * sizeof(char *));
    for (size_t i = 0; i <= count; i++)
        arguments[i] = i ? va_arg(rest, char *) : (char *)first;
    return exec(program, searches, arguments, has_environment ? va_arg(rest, char **) : environ);
}

/* The C library's own versions of these call each other directly, so each needs a stand-in. */
#define DEFINE_EXECS(with_array, with_environment, with_list, spawner, searches)               \
    EXPORTED int with_array(const char *program, char *const *arguments)                       \
    {                                                                                          \
        return exec(program, searches, arguments, environ);                                    \
    }                                                                                          \
    EXPORTED int with_environment(const char *program, char *const *arguments,                 \
                                  char *const *environment)                                    \
    {                                                                                          \
        return exec(program, searches, arguments, environment);                                \
    }                                                                                          \
    DEFINE_EXEC_LIST(with_list, searches, false)                                               \
    EXPORTED int spawner(                                                                      \
        pid_t *pid_ret, const char *program, const posix_spawn_file_actions_t *actions,        \
        const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) \
    {                                                                                          \
        return run((struct launch){program, searches, arguments, environment, true, pid_ret,   \
                                   actions, attributes});                                      \
    }

#define DEFINE_EXEC_LIST(name, searches, has_environment)                        \
    EXPORTED int name(const char *program, const char *first, ...)               \
    {                                                                            \
        va_list rest;                                                            \
        va_start(rest, first);                                                   \
        int result = exec_list(program, searches, has_environment, first, rest); \
        va_end(rest);                                                            \
        return result;                                                           \
    }

DEFINE_EXECS(execv, execve, execl, posix_spawn, false)
DEFINE_EXECS(execvp, execvpe, execlp, posix_spawnp, true)
DEFINE_EXEC_LIST(execle, false, true)

/*
 * system and popen start their shell without a call that we could see. So that shell is told to
 * make way for another, with the library. Returns null to run the command as it is.
 */
static char *wrap_command(const char *command, int fd)
{
    static const char format[] =
        VARIABLE PRELOAD_PATH "%d${LD_PRELOAD+:$LD_PRELOAD} exec /bin/sh -c -- '";
    static const char quote[] = "'\\''";
    size_t size = sizeof(format) + NUMBER_SIZE + (command ? strlen(command) : 0) * sizeof(quote);
    bool is_wanted = command && fd >= 0 && size <= MOST_STACK_BYTES &&
                     loadability_of("/bin/sh", false) == LOADABLE;
    char *wrapped = is_wanted ? malloc(size) : NULL;
    if (!wrapped)
        return NULL;
    syscall(SYS_fcntl, fd, F_SETFD, 0);
    char *end = wrapped + snprintf(wrapped, size, format, fd);
    for (; *command; command++)
        end = stpcpy(end, *command == '\'' ? quote : (char[]){*command, 0});
    stpcpy(end, "' sh");
    return wrapped;
}

EXPORTED int system(const char *command)
{
    find_real_functions();
    int fd = handover_open_library();
    char *wrapped = wrap_command(command, fd);
    int status = real_system(wrapped ? wrapped : command);
    free(wrapped);
    close_quietly(fd);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    find_real_functions();
    int fd = handover_open_library();
    char *wrapped = wrap_command(command, fd);
    FILE *stream = real_popen(wrapped ? wrapped : command, mode);
    free(wrapped);
    close_quietly(fd);
    return stream;
}
