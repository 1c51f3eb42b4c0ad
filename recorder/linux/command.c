#include "recorder/linux/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/file.h"

/* posix_spawn can neither restore an ignored SIGCHLD nor run a script that has no #! line. */
static _Noreturn void become_command(const struct os_link *link, char *const *arguments,
                                     int report_fd)
{
    if (link->options.output_is_data)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    sigaction(SIGCHLD, &link->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &link->original_mask, NULL);
    execvp(arguments[0], arguments);
    int cause = errno;
    _exit(write(report_fd, &cause, sizeof(cause)) < 0 ? 125 : 127);
}

static struct error *own_failure(const char *name)
{
    struct error *error = error_errno(errno, "cannot start %s", name);
    if (error != error_no_memory())
        error->system_error = 0;
    return error;
}

struct error *command_launch(struct os_link *link, char *const *arguments, pid_t *pid_ret)
{
    /* Daemons stay our descendants, which is how they are found, and what Yama asks of a tracer. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return own_failure(arguments[0]);
    AUTO_CLOSE int report_fd = report[0];
    pid_t pid = fork();
    if (pid == 0)
        become_command(link, arguments, report[1]);
    close(report[1]);
    if (pid < 0)
        return own_failure(arguments[0]);

    int cause;
    if (read(report_fd, &cause, sizeof(cause)) == sizeof(cause)) {
        waitpid(pid, NULL, 0);
        const char *suffix = strrchr(arguments[0], '.');
        bool is_script = suffix && strcmp(suffix, ".py") == 0;
        return error_errno(cause, "cannot run %s%s", arguments[0],
                           is_script ? " (for a script, put `python` before it)" : "");
    }
    *pid_ret = pid;
    return NULL;
}

void command_mirror_stop(struct os_link *link, int signal)
{
    link->shared->command_is_stopped = signal != 0;
    if (!os_link_writer_is_gone(link))
        kill(link->writer_pid, signal ? signal : SIGCONT);
}
