/* A worker is a forked child at the other end of a socket. A profiling timer ends one that is
 * stuck. */
#include "symbolizer/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "formats/base/posix/retry.h"
#include "formats/base/vector.h"
#include "symbolizer/worker_message.h"

enum {
    TELL_INTERVAL_MS = 200,
    STATM_DATA_FIELD = 6,
};

struct worker {
    const struct worker_role *role;
    const void *context;
    pid_t pid; /* 0 while there is no child. */
    int socket;
};

struct worker *worker_create(const struct worker_role *role, const void *context)
{
    struct worker *worker = malloc(sizeof(*worker));
    if (worker)
        *worker = (struct worker){.role = role, .context = context, .socket = -1};
    return worker;
}

/* Returns the child's wait status. */
static int stop(struct worker *worker)
{
    int status = 0;
    if (worker->pid) {
        /* Younger workers have inherited the socket, so closing it would not be noticed. */
        shutdown(worker->socket, SHUT_RDWR);
        file_close(&worker->socket);
        RETRY_IF_INTERRUPTED(waitpid(worker->pid, &status, 0));
    }
    worker->pid = 0;
    return status;
}

void worker_destroy(struct worker *worker)
{
    if (worker)
        stop(worker);
    free(worker);
}

void worker_allow_seconds(uint64_t seconds)
{
    struct itimerval timer = {.it_value.tv_sec = (time_t)MIN_OF(seconds, INT32_MAX)};
    setitimer(ITIMER_PROF, &timer, NULL);
}

/* What RLIMIT_DATA counts, or 0 without /proc. Under a sanitizer it is terabytes from the start. */
static uint64_t data_bytes(void)
{
    char text[256] = "";
    AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    uint64_t pages = 0;
    char *at = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? text : NULL;
    for (int field = 1; at && field <= STATM_DATA_FIELD; field++)
        pages = strtoull(at, &at, 10);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

void worker_allow_bytes(uint64_t bytes)
{
    /* A limit belongs to the process, and so does this. */
    static uint64_t bytes_at_start;
    bytes_at_start = bytes_at_start ? bytes_at_start : data_bytes();
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return;
    limit.rlim_cur = MIN_OF(bytes_at_start + bytes, limit.rlim_max);
    setrlimit(RLIMIT_DATA, &limit);
}

/* A crash leaves no core file and no message, and the child never outlives its parent. */
static void isolate(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    static const int signals[] = {SIGPROF, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++)
        (void)signal(signals[i], signals[i] == SIGPROF ? SIG_DFL : SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

static _Noreturn void serve(const struct worker *worker, int socket)
{
    struct buffer request = {0};
    struct buffer reply = {0};
    void *state = NULL;
    isolate();
    while (worker_receive(socket, &request)) {
        buffer_clear(&reply);
        worker->role->answer(worker->context, &state, &request, &reply);
        worker_allow_seconds(0);
        if (!worker_send(socket, &reply))
            break;
    }
    _exit(0);
}

static struct error *start(struct worker *worker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot start a worker");
    pid_t pid = fork();
    int cause = errno;
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        serve(worker, ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_errno(cause, "cannot start a worker");
    }
    worker->pid = pid;
    worker->socket = ends[0];
    return NULL;
}

static void finish(struct worker_job *job)
{
    job->outcome = WORKER_ANSWERED;
    if (!worker_receive(job->worker->socket, &job->reply)) {
        int status = stop(job->worker);
        bool is_stuck = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
        job->outcome = is_stuck ? WORKER_STUCK : WORKER_CRASHED;
    } else if (job->is_last) {
        stop(job->worker);
    }
}

static struct error *begin(struct worker_job *job)
{
    struct error *error = buffer_error(&job->request);
    if (!error && !job->worker->pid)
        error = start(job->worker);
    /* If the child has died, that shows when its reply is read. */
    if (!error && !worker_send(job->worker->socket, &job->request))
        shutdown(job->worker->socket, SHUT_RDWR);
    return error;
}

struct error *workers_run(struct worker_job *jobs, size_t count, unsigned parallel,
                          struct worker_watcher watcher)
{
    AUTO_FREE struct pollfd *sockets = calloc(parallel, sizeof(*sockets));
    AUTO_FREE size_t *running = calloc(parallel, sizeof(*running));
    if (!sockets || !running)
        return error_no_memory();
    struct error *error = NULL;
    size_t busy = 0;
    for (size_t next = 0; (next < count && !error) || busy;) {
        if (next < count && !error && busy < parallel) {
            error = begin(&jobs[next]);
            sockets[busy] = (struct pollfd){.fd = jobs[next].worker->socket, .events = POLLIN};
            running[busy] = next++;
            busy += !error;
            continue;
        }
        if (watcher.tell)
            watcher.tell(watcher.context, next - busy, count);
        int ready = (int)RETRY_IF_INTERRUPTED(poll(sockets, busy, TELL_INTERVAL_MS));
        if (ready == 0)
            continue;
        /* Should poll fail, waiting for the first job is still right. */
        size_t done = 0;
        while (ready > 0 && !sockets[done].revents)
            done++;
        finish(&jobs[running[done]]);
        sockets[done] = sockets[--busy];
        running[done] = running[busy];
    }
    return error;
}
