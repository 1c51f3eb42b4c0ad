#include "formats/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/posix/retry.h"
#include "formats/base/user.h"

struct error *process_sibling_path(const char *name, char **path_ret)
{
    AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
    if (!own)
        return error_errno(errno, "cannot find %s: cannot read /proc/self/exe", name);
    *strrchr(own, '/') = '\0';
    if (asprintf(path_ret, "%s/%s", own, name) >= 0)
        return NULL;
    *path_ret = NULL;
    return error_no_memory();
}

void process_sleep(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
    RETRY_IF_INTERRUPTED(nanosleep(&left, &left));
}

int64_t process_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec;
}

uint64_t process_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NS_PER_MS;
}

/* Returns an errno. The child gets no blocked signals, and the usual answer to a closed pipe. */
static int spawn(const char *const *argv, int input_fd, int output_fd, pid_t *pid_ret)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int cause = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (!cause && input_fd >= 0)
        cause = posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    if (!cause)
        cause = posix_spawn(pid_ret, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

struct error *child_start(struct child *child, const char *const *argv, bool pipe_input)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    pid_t pid = 0;
    bool has_pipes = pipe2(output, O_CLOEXEC) == 0 && (!pipe_input || pipe2(input, O_CLOEXEC) == 0);
    int cause = has_pipes ? spawn(argv, input[0], output[1], &pid) : errno;
    file_close(&input[0]);
    file_close(&output[1]);
    *child =
        (struct child){.handle = cause ? 0 : pid, .input_fd = input[1], .output_fd = output[0]};
    if (!cause)
        return NULL;
    child_wait(child);
    return error_errno(cause, "cannot run %s", argv[0]);
}

/* Sends the errno if it fails. The program gets the effective user id as its only one. */
static _Noreturn void become_program(const char *const *argv, bool as_invoker, int failure_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    struct error *error = as_invoker ? user_act_as_invoker() : NULL;
    close(STDIN_FILENO);
    if (!error && open("/dev/null", O_RDONLY) == STDIN_FILENO &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 &&
        (getuid() == geteuid() || setreuid(geteuid(), geteuid()) == 0))
        execvp(argv[0], (char *const *)argv);
    int cause = error ? error->system_error : errno;
    (void)!write(failure_fd, &cause, sizeof(cause));
    _exit(EXIT_FAILURE);
}

/* posix_spawn cannot change the user. */
static struct error *start_aside(struct child *child, const char *const *argv, bool as_invoker)
{
    *child = (struct child){.input_fd = -1, .output_fd = -1};
    int failure[2] = {-1, -1};
    pid_t pid = pipe2(failure, O_CLOEXEC) < 0 ? -1 : fork();
    int cause = pid < 0 ? errno : 0;
    if (pid == 0)
        become_program(argv, as_invoker, failure[1]);
    close(failure[1]);
    if (pid > 0) {
        child->handle = pid;
        RETRY_IF_INTERRUPTED(read(failure[0], &cause, sizeof(cause)));
    }
    close(failure[0]);
    if (!cause)
        return NULL;
    child_wait(child);
    return error_errno(cause, "cannot run %s", argv[0]);
}

struct error *child_start_aside(struct child *child, const char *const *argv)
{
    return start_aside(child, argv, false);
}

struct error *child_start_for_user(struct child *child, const char *const *argv)
{
    return start_aside(child, argv, true);
}

struct error *child_start_on_file(struct child *child, const char *const *argv, int fd)
{
    pid_t pid = 0;
    int cause = lseek(fd, 0, SEEK_SET) < 0 ? errno : spawn(argv, fd, STDOUT_FILENO, &pid);
    *child = (struct child){.handle = cause ? 0 : pid, .input_fd = -1, .output_fd = -1};
    return cause ? error_errno(cause, "cannot run %s", argv[0]) : NULL;
}

int child_wait(struct child *child)
{
    file_close(&child->input_fd);
    file_close(&child->output_fd);
    int status = 0;
    if (child->handle)
        RETRY_IF_INTERRUPTED(waitpid((pid_t)child->handle, &status, 0));
    child->handle = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_terminate(const struct child *child)
{
    if (child->handle)
        kill((pid_t)child->handle, SIGTERM);
}
