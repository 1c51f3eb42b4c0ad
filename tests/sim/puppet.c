#include "tests/sim/puppet.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT_S 60

/* For the child's signal handler and second thread. */
static struct puppet *own;
static puppet_body *second_body;

int puppet_set_up(void **state)
{
    struct puppet *puppet =
        mmap(NULL, sizeof(*puppet), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (puppet == MAP_FAILED)
        return -1;
    puppet->result = NO_RESULT;
    *state = puppet;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    alarm(TIME_LIMIT_S);
    return pipe(puppet->pipe);
}

int puppet_tear_down(void **state)
{
    struct puppet *puppet = *state;
    /* Only a child that is not yet reaped still has its id. */
    siginfo_t info;
    if (puppet->pid && waitid(P_PID, puppet->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
        kill((pid_t)puppet->pid, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0) {
    }
    close(puppet->pipe[0]);
    close(puppet->pipe[1]);
    return munmap(puppet, sizeof(*puppet));
}

static void count_signal(int signal)
{
    (void)signal;
    own->handled++;
}

static _Noreturn void perform(puppet_body *body)
{
    long result = body(own);
    own->result = result < 0 ? -errno : result;
    for (;;)
        pause();
}

static void *run_second(void *unused)
{
    (void)unused;
    own->second_tid = (os_tid)syscall(SYS_gettid);
    perform(second_body);
}

void puppet_start(struct puppet *puppet, puppet_body *first, puppet_body *second)
{
    own = puppet;
    second_body = second;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_t thread;
        if (second && pthread_create(&thread, NULL, run_second, NULL) != 0)
            abort();
        perform(first);
    }
    if (pid < 0)
        abort();
    puppet->pid = (os_pid)pid;
    AWAIT(!second || puppet->second_tid);
}

void puppet_await_go(struct puppet *puppet)
{
    while (!puppet->may_go)
        puppet->progress++;
}

void puppet_pause(void)
{
    usleep(200);
}

struct kernel_report puppet_await_report(void)
{
    struct kernel_report report;
    AWAIT(kernel_next_report(&report));
    return report;
}
