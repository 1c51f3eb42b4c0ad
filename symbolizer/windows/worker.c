/*
 * A worker is another symb.exe at the other end of two pipes. The first message that it gets holds
 * its role and its context. A thread of its own ends it if it is stuck.
 */
#include "symbolizer/worker.h"

#include <process.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/process.h"
#include "formats/base/windows/win32.h"
#include "symbolizer/windows/serve.h"
#include "symbolizer/worker_message.h"

enum {
    TELL_INTERVAL_MS = 200,
    WATCH_INTERVAL_MS = 500,
    EXIT_STUCK = 124,
};

struct worker {
    const struct worker_role *role;
    const void *context;
    struct child child;
};

/* In a worker: the CPU time at which it is stuck, or 0. */
static _Atomic uint64_t stuck_at_ns;

static uint64_t used_cpu_ns(void)
{
    FILETIME times[4] = {0};
    GetProcessTimes(GetCurrentProcess(), &times[0], &times[1], &times[2], &times[3]);
    return (file_time_ticks(times[2]) + file_time_ticks(times[3])) * NS_PER_TICK;
}

void worker_allow_seconds(uint64_t seconds)
{
    stuck_at_ns = seconds ? used_cpu_ns() + MIN_OF(seconds, INT32_MAX) * NS_PER_S : 0;
}

void worker_allow_bytes(uint64_t bytes)
{
    /* A process can never leave its job, so there is one for its whole life. */
    static HANDLE job;
    if (!job && (job = CreateJobObjectW(NULL, NULL)))
        AssignProcessToJobObject(job, GetCurrentProcess());
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {
        .BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY,
        .ProcessMemoryLimit = bytes,
    };
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof(limits));
}

static void watch_for_being_stuck(void *unused)
{
    (void)unused;
    for (uint64_t limit_ns = 0; !limit_ns || used_cpu_ns() < limit_ns; limit_ns = stuck_at_ns)
        Sleep(WATCH_INTERVAL_MS);
    TerminateProcess(GetCurrentProcess(), EXIT_STUCK);
}

/* Both ends run the same image, so a place in it means the same to both. */
static uintptr_t image_base(void)
{
    return (uintptr_t)GetModuleHandleA(NULL);
}

_Noreturn void worker_serve(void)
{
    struct buffer introduction = {0};
    struct buffer request = {0};
    struct buffer reply = {0};
    void *state = NULL;
    SetConsoleCtrlHandler(NULL, true);
    SetStdHandle(STD_ERROR_HANDLE, NULL);
    _close(STDERR_FILENO);
    _beginthread(watch_for_being_stuck, 0, NULL);
    if (!worker_receive(STDIN_FILENO, &introduction))
        _exit(1);
    struct cursor in = cursor_over(introduction.data, introduction.size);
    const struct worker_role *role = (const void *)(image_base() + cursor_u64(&in));
    const void *context = role->get_context(&in);
    while (context && worker_receive(STDIN_FILENO, &request)) {
        buffer_clear(&reply);
        role->answer(context, &state, &request, &reply);
        worker_allow_seconds(0);
        if (!worker_send(STDOUT_FILENO, &reply))
            break;
    }
    _exit(0);
}

struct worker *worker_create(const struct worker_role *role, const void *context)
{
    struct worker *worker = malloc(sizeof(*worker));
    if (worker)
        *worker = (struct worker){.role = role, .context = context, .child = {0, -1, -1}};
    return worker;
}

void worker_destroy(struct worker *worker)
{
    if (worker)
        child_wait(&worker->child);
    free(worker);
}

static struct error *start(struct worker *worker)
{
    AUTO_BUFFER struct buffer introduction = {0};
    buffer_put_u64(&introduction, (uintptr_t)worker->role - image_base());
    worker->role->put_context(worker->context, &introduction);
    struct error *error = buffer_error(&introduction);
    if (!error)
        error = child_start(&worker->child, (const char *[]){_pgmptr, WORKER_ARGUMENT, NULL}, true);
    /* If the child has died, that shows when its reply is read. */
    if (!error)
        worker_send(worker->child.input_fd, &introduction);
    return error;
}

static struct error *run_job(struct worker_job *job)
{
    struct child *child = &job->worker->child;
    struct error *error = buffer_error(&job->request);
    if (!error && !child->handle)
        error = start(job->worker);
    if (error)
        return error;
    job->outcome = WORKER_ANSWERED;
    if (!worker_send(child->input_fd, &job->request) ||
        !worker_receive(child->output_fd, &job->reply))
        job->outcome = child_wait(child) == EXIT_STUCK ? WORKER_STUCK : WORKER_CRASHED;
    else if (job->is_last)
        child_wait(child);
    return NULL;
}

/* Pipes cannot be waited for together, so each job that runs has a thread to wait for it. */
struct run {
    struct worker_job *jobs;
    size_t count;
    atomic_size_t next;
    atomic_size_t done;
    struct error *_Atomic error; /* The last. */
};

static unsigned WINAPI take_jobs(void *context)
{
    struct run *run = context;
    for (size_t i; !run->error && (i = run->next++) < run->count; run->done++) {
        struct error *error = run_job(&run->jobs[i]);
        if (error)
            error_free(atomic_exchange(&run->error, error));
    }
    return 0;
}

struct error *workers_run(struct worker_job *jobs, size_t count, unsigned parallel,
                          struct worker_watcher watcher)
{
    struct run run = {.jobs = jobs, .count = count};
    HANDLE threads[MAXIMUM_WAIT_OBJECTS];
    DWORD started = 0;
    while (started < MIN_OF(parallel, ARRAY_COUNT(threads)) &&
           (threads[started] = (HANDLE)_beginthreadex(NULL, 0, take_jobs, &run, 0, NULL)))
        started++;
    if (!started)
        return error_win32(GetLastError(), "cannot start a worker");
    do {
        if (watcher.tell)
            watcher.tell(watcher.context, run.done, count);
    } while (WaitForMultipleObjects(started, threads, true, TELL_INTERVAL_MS) == WAIT_TIMEOUT);
    while (started)
        CloseHandle(threads[--started]);
    return run.error;
}
