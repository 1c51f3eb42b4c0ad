/* Looking at a thread through /proc, and stopping it when that does no harm. */
#include <errno.h>
#include <sys/syscall.h>

#include "formats/base/duration.h"
#include "recorder/linux/tracker.h"

/* A thread that has had this much CPU time since it woke has left the call that it slept in. */
#define WAY_OUT_NS (20 * NS_PER_US)

/* After this long, a thread that was seen running is looked at again before it is stopped. */
#define FRESH_LOOK_NS (20 * NS_PER_US)

/* As a rule a child has called exec, or asked to be traced, before it has used this much. */
#define INFANCY_NS (2 * NS_PER_MS)

#define FLAG_FORKED_WITHOUT_EXEC 0x40U
#define FLAG_KILLED_BY_SIGNAL 0x400U

struct os_thread *os_thread_open(struct os_process *process, os_tid tid, void *owner)
{
    if (!discovery_is_alive(&process->tracker->discovery, process->member))
        return NULL;
    struct os_thread *thread = malloc(sizeof(*thread));
    if (thread)
        *thread =
            (struct os_thread){process, tid, owner, .schedstat = -1, .syscall = -1, .stat = -1};
    return thread;
}

void os_thread_close(struct os_thread *thread)
{
    if (!thread)
        return;
    struct os_tracker *tracker = thread->process->tracker;
    struct tracee *tracee = tracer_find(&tracker->tracer, thread->tid);
    if (tracee && tracee->owner == thread)
        tracer_release(&tracker->tracer, tracee);
    procfs_close_kept(&thread->schedstat, &tracker->spare_fds);
    procfs_close_kept(&thread->syscall, &tracker->spare_fds);
    procfs_close_kept(&thread->stat, &tracker->spare_fds);
    free(thread);
}

os_tid os_thread_own_tid(struct os_thread *thread)
{
    AUTO_FREE char *status =
        thread->process->in_other_namespace ? procfs_read(thread->tid, "status") : NULL;
    return status ? procfs_own_id(status, thread->tid) : thread->tid;
}

void os_thread_name(struct os_thread *thread, struct buffer *name)
{
    AUTO_FREE char *text = procfs_read(thread->tid, "comm");
    if (text)
        buffer_put(name, text, strlen(text) - 1);
}

static bool read_file(struct os_thread *thread, int *fd, const char *name, struct procfs_line *line)
{
    struct os_process *process = thread->process;
    struct os_tracker *tracker = process->tracker;
    /* The path names the process and the thread. Only for its first can a reused pid match both. */
    bool may_be_stranger = *fd < 0 && thread->tid == process->pid;
    if (!procfs_read_kept(fd, &tracker->spare_fds, process->pid, thread->tid, name, line))
        return false;
    if (!may_be_stranger || discovery_is_alive(&tracker->discovery, process->member))
        return true;
    procfs_close_kept(fd, &tracker->spare_fds);
    return false;
}

/* 0 if the thread is gone. */
static uint64_t read_stat_field(struct os_thread *thread, enum procfs_stat_field field)
{
    struct procfs_line stat;
    return read_file(thread, &thread->stat, "stat", &stat) ? procfs_stat_field(stat.text, field)
                                                           : 0;
}

static bool is_dead(uint64_t state)
{
    return state == 0 || state == 'Z' || state == 'X';
}

static bool has_ended(struct os_thread *thread)
{
    return is_dead(read_stat_field(thread, STAT_STATE));
}

static bool read_counters(struct os_thread *thread, struct counters *counters)
{
    struct procfs_line line;
    if (!read_file(thread, &thread->schedstat, "schedstat", &line))
        return false;
    char *at = line.text;
    counters->cpu_ns = strtoull(at, &at, 10);
    counters->queued_ns = strtoull(at, &at, 10);
    counters->dispatches = strtoull(at, &at, 10);
    return true;
}

/*
 * A stop that finds it there would start again a time-out that has just run out. And stops that
 * follow each other faster than it gets a core would keep it from ever going on.
 */
static bool is_still_in_call(struct os_thread *thread)
{
    /* The time of a thread that is on a core lags, but that of one that lost its core is exact. */
    uint64_t used_ns = thread->counters.cpu_ns - thread->in_call.cpu_ns;
    thread->may_be_in_call &= used_ns < WAY_OUT_NS;
    return thread->may_be_in_call &&
           (used_ns || thread->counters.dispatches == thread->in_call.dispatches);
}

/* While it is traced, exec would grant it no privileges, and PTRACE_TRACEME would fail. */
static bool is_fresh_from_fork(struct os_thread *thread)
{
    if (thread->has_left_fork || thread->tid != thread->process->pid ||
        thread->counters.cpu_ns >= INFANCY_NS)
        return false;
    thread->has_left_fork = !(read_stat_field(thread, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC);
    return !thread->has_left_fork;
}

/* "NUMBER ARGUMENTS... SP PC", or "-1 SP PC" for a thread that sleeps outside any call. */
static struct registers parse_sleeper(char *text, struct system_call *call)
{
    *call = (struct system_call){.number = strtol(text, &text, 10)};
    for (size_t i = 0; call->number >= 0 && i < ARRAY_COUNT(call->arguments); i++)
        call->arguments[i] = strtoull(text, &text, 16);
    uint64_t stack_pointer = strtoull(text, &text, 16);
    return convention_sleeper(call, stack_pointer, strtoull(text, &text, 16));
}

static enum os_activity read_activity(struct os_thread *thread, struct registers *registers)
{
    /* A short count might then be a real time-out, which a remainder would double. */
    bool was_in_transfer = thread->was_in_transfer;
    thread->was_in_transfer = false;

    /* If we have lost permission to look, the attempt to stop it will say why. */
    struct procfs_line line;
    if (!read_file(thread, &thread->syscall, "syscall", &line))
        return has_ended(thread) ? OS_GONE : OS_RUNNING;
    if (line.text[0] == 'r')
        return was_in_transfer || is_still_in_call(thread) || is_fresh_from_fork(thread)
                   ? OS_DELICATE
                   : OS_RUNNING;

    struct system_call call;
    *registers = parse_sleeper(line.text, &call);
    if (!registers->values[REGISTER_PC] || call.number == SYS_exit || call.number == SYS_exit_group)
        return has_ended(thread) ? OS_GONE : OS_DELICATE;
    const struct call_rule *rule = system_call_rule(&call);
    /* Only a transfer with a socket can time out when it is partly done. */
    thread->was_in_transfer =
        system_call_wants_all(&call) && rule->files & (FILE_STREAM | FILE_DATAGRAMS);
    if (rule->interruption == RESTARTS_TIMEOUT || rule->interruption == REPEATS) {
        thread->in_call = thread->counters;
        thread->may_be_in_call = true;
    }
    return OS_ASLEEP;
}

static void look_closely(struct os_thread *thread, struct os_look *look)
{
    struct counters counters;
    if (!read_counters(thread, &counters))
        return;
    look->cpu_ns = counters.cpu_ns;
    look->queued_ns = counters.queued_ns;
    thread->is_parked &= counters.dispatches == thread->counters.dispatches;
    thread->counters = counters;
    thread->seen_running_ns = thread->is_parked ? 0 : os_now_ns();
    look->activity = thread->is_parked ? OS_UNMOVED : read_activity(thread, &look->registers);
}

static void look_at_stat(struct os_thread *thread, struct os_look *look)
{
    struct procfs_line stat;
    uint64_t state = read_file(thread, &thread->stat, "stat", &stat)
                         ? procfs_stat_field(stat.text, STAT_STATE)
                         : 0;
    if (is_dead(state))
        return;
    look->cpu_ns = STAT_TICK_NS * (procfs_stat_field(stat.text, STAT_USER_TIME) +
                                   procfs_stat_field(stat.text, STAT_SYSTEM_TIME));
    look->activity = state == 'R' ? OS_RUNNING : OS_ASLEEP;
}

/* A thread that we trace needs no second stop, and may be asleep only by our doing. */
static enum os_activity allow_for_tracing(struct os_thread *thread, enum os_activity activity)
{
    struct tracer *tracer = &thread->process->tracker->tracer;
    struct tracee *tracee = tracer_find(tracer, thread->tid);
    if (!tracee)
        return activity;
    if (activity == OS_ASLEEP)
        return tracer_check(tracer, tracee) == 't' ? OS_DELICATE : OS_ASLEEP;
    bool has_vanished = thread->tid == thread->process->pid && !tracer_check(tracer, tracee);
    return has_vanished ? OS_RUNNING : OS_DELICATE;
}

const bool os_look_knows_sleepers = true;

void os_thread_look(struct os_thread *thread, struct os_look *look_ret)
{
    *look_ret = (struct os_look){.activity = OS_GONE};
    if (thread->process->tracker->has_only_stat)
        look_at_stat(thread, look_ret);
    else
        look_closely(thread, look_ret);
    if (look_ret->activity != OS_GONE && look_ret->activity != OS_UNMOVED)
        thread->process->living_tid = thread->tid;
    if (look_ret->activity == OS_RUNNING || look_ret->activity == OS_ASLEEP)
        look_ret->activity = allow_for_tracing(thread, look_ret->activity);
    if (look_ret->activity != OS_RUNNING)
        thread->seen_running_ns = 0;
}

bool os_thread_slept_on(struct os_thread *thread)
{
    if (thread->process->tracker->has_only_stat)
        return read_stat_field(thread, STAT_STATE) != 'R';
    struct counters counters;
    thread->is_parked =
        read_counters(thread, &counters) && counters.dispatches == thread->counters.dispatches;
    return thread->is_parked;
}

void os_thread_forget_sleep(struct os_thread *thread)
{
    thread->is_parked = false;
}

/* Other threads may have been looked at and stopped since its look. A sleeper must not be woken. */
static bool is_still_running(struct os_thread *thread)
{
    if (os_now_ns() - thread->seen_running_ns < FRESH_LOOK_NS)
        return true;
    if (thread->process->tracker->has_only_stat)
        return read_stat_field(thread, STAT_STATE) == 'R';
    struct procfs_line line;
    return read_file(thread, &thread->syscall, "syscall", &line) ? line.text[0] == 'r'
                                                                 : !has_ended(thread);
}

/* Returns 0 or an errno: EINTR if it is listed already. */
static int seize(struct os_tracker *tracker, struct os_thread *thread)
{
    int cause = EINTR;
    while (cause == EINTR && !tracer_find(&tracker->tracer, thread->tid)) {
        cause = tracer_seize(&tracker->tracer, thread->process->pid, thread->tid);
        if (cause == EINTR)
            tracker_collect(tracker);
    }
    return cause;
}

struct error *os_thread_request_stop(struct os_thread *thread, bool *asked_ret)
{
    struct os_process *process = thread->process;
    struct os_tracker *tracker = process->tracker;
    *asked_ret = false;
    if (discovery_expects_tracer(&tracker->discovery, process->member) || !is_still_running(thread))
        return NULL;
    int cause = seize(tracker, thread);
    if (cause == EINTR || cause == ENOMEM || cause == ESRCH || (cause && has_ended(thread)))
        return NULL;
    if (cause)
        return tracker_check_access(tracker, process->pid, thread->tid, true);

    /*
     * If its file cannot be read, we may have seized a stranger that has its id by now. And an
     * interrupt would cut a core dump short; that answer cannot go stale, since a traced thread
     * stops before it takes a signal.
     */
    struct procfs_line stat;
    bool is_ours = read_file(thread, &thread->stat, "stat", &stat);
    bool is_dying = is_ours && procfs_stat_field(stat.text, STAT_FLAGS) & FLAG_KILLED_BY_SIGNAL;
    *asked_ret = tracer_ask(&tracker->tracer, process->pid, thread->tid, is_ours ? thread : NULL,
                            is_dying) &&
                 is_ours;
    tracker->last_asked = thread->tid;
    return NULL;
}

void os_thread_release(struct os_thread *thread)
{
    struct os_tracker *tracker = thread->process->tracker;
    struct tracee *tracee = tracer_find(&tracker->tracer, thread->tid);
    if (!tracee || tracee->state != TRACEE_HELD)
        return;
    /* One that was caught on a core, in its own code, needs no protection from the next stop. */
    if (!thread->stopped_promptly || convention_call(&tracee->registers).number >= 0)
        thread->may_be_in_call = read_counters(thread, &thread->in_call);
    tracer_release(&tracker->tracer, tracee);
}
