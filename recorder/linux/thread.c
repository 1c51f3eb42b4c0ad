/* Looking at a thread through /proc, and stopping it when that does no harm. */
#include <errno.h>
#include <sys/syscall.h>

#include "formats/base/duration.h"
#include "recorder/linux/tracker.h"

/* A thread that has had this much CPU time since it woke has left the call that it slept in. */
#define WAY_OUT_NS (20 * NS_PER_US)

/* With a wide margin, where a mistake would prolong a wait. Up to 70 us was seen in a virtual
 * machine. */
#define SURE_WAY_OUT_NS (200 * NS_PER_US)

/* After this long, a thread that was seen running is looked at again before it is stopped. */
#define FRESH_LOOK_NS (20 * NS_PER_US)

/* Enough to see a clone through, from its id to its folder in /proc. */
#define MOST_CATCH_UPS 16

/* As a rule a child has called exec, or asked to be traced, before it has used this much. */
#define INFANCY_NS (2 * NS_PER_MS)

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
        thread->process->in_other_namespace
            ? procfs_read(thread->process->pid, procfs_in_task(thread->tid, "status").text)
            : NULL;
    return status ? procfs_own_id(status, thread->tid) : thread->tid;
}

void os_thread_name(struct os_thread *thread, struct buffer *name)
{
    AUTO_FREE char *text =
        procfs_read(thread->process->pid, procfs_in_task(thread->tid, "comm").text);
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

/* The letter of its state: 'X' if it is gone, and 0 if that cannot be told. */
static uint64_t read_state(struct os_thread *thread, struct procfs_line *stat)
{
    if (read_file(thread, &thread->stat, "stat", stat))
        return procfs_stat_field(stat->text, STAT_STATE);
    return procfs_says_gone() ? 'X' : 0;
}

static bool is_dead(uint64_t state)
{
    return state == 'Z' || state == 'X';
}

static bool has_ended(struct os_thread *thread)
{
    struct procfs_line stat;
    return is_dead(read_state(thread, &stat));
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

struct os_thread *os_thread_open(struct os_process *process, os_tid tid, void *owner)
{
    struct os_tracker *tracker = process->tracker;
    struct os_thread *thread = malloc(sizeof(*thread));
    if (!thread)
        return NULL;
    *thread = (struct os_thread){
        .process = process, .tid = tid, .owner = owner, .schedstat = -1, .syscall = -1, .stat = -1};
    /* A look that cannot read the counters gives the last ones, so there must be some. */
    bool is_read = tracker->has_only_stat || read_counters(thread, &thread->counters);
    if (!is_read && !procfs_says_gone())
        discovery_survey_soon(&tracker->discovery);
    if (!is_read || !discovery_is_alive(&tracker->discovery, process->member))
        os_thread_close(TAKE(thread));
    return thread;
}

/*
 * A stop that finds it there would start again a time-out that has just run out. And stops that
 * follow each other faster than it gets a core would keep it from ever going on.
 */
static bool is_still_in_call(struct os_thread *thread)
{
    /* The time of a thread that is on a core lags, but that of one that lost its core is exact. */
    uint64_t used_ns = thread->counters.cpu_ns - thread->in_call.cpu_ns;
    if (used_ns >= thread->way_out_ns)
        thread->way_out_ns = 0;
    return thread->way_out_ns &&
           (used_ns || thread->counters.dispatches == thread->in_call.dispatches);
}

/* While it is traced, exec would grant it no privileges, and PTRACE_TRACEME would fail. */
static bool is_fresh_from_fork(struct os_thread *thread)
{
    if (thread->has_left_fork || thread->tid != thread->process->pid ||
        thread->counters.cpu_ns >= INFANCY_NS)
        return false;
    struct procfs_line stat;
    thread->has_left_fork =
        read_file(thread, &thread->stat, "stat", &stat) &&
        !(procfs_stat_field(stat.text, STAT_FLAGS) & STAT_FLAG_FORKED_WITHOUT_EXEC);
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
    if (!read_file(thread, &thread->syscall, "syscall", &line)) {
        enum os_activity if_alive = procfs_says_refused() ? OS_RUNNING : OS_DELICATE;
        return has_ended(thread) ? OS_GONE : if_alive;
    }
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
        /* A read of a local socket hides its time-out too. But few have one, and caution costs
         * samples. */
        bool is_read = rule->work != WORK_WHOLE && !rule->sends;
        bool is_risky = rule->hides_timeout || (is_read && thread->uses_timeouts);
        thread->way_out_ns = is_risky ? SURE_WAY_OUT_NS : WAY_OUT_NS;
    }
    return OS_ASLEEP;
}

/* The CPU time is compared too, since exec can bring another thread's counters to this id. */
static bool has_not_run(const struct counters *now, const struct counters *before)
{
    return now->dispatches == before->dispatches && now->cpu_ns == before->cpu_ns;
}

static enum os_activity look_closely(struct os_thread *thread, struct registers *registers)
{
    struct counters counters;
    if (!read_counters(thread, &counters))
        return procfs_says_gone() ? OS_GONE : OS_DELICATE;
    thread->is_parked &= has_not_run(&counters, &thread->counters);
    thread->counters = counters;
    if (thread->is_parked)
        return OS_UNMOVED;
    thread->seen_running_ns = os_now_ns();
    return read_activity(thread, registers);
}

static enum os_activity look_at_stat(struct os_thread *thread)
{
    struct procfs_line stat;
    uint64_t state = read_state(thread, &stat);
    if (!state || is_dead(state))
        return state ? OS_GONE : OS_DELICATE;
    thread->counters.cpu_ns = STAT_TICK_NS * (procfs_stat_field(stat.text, STAT_USER_TIME) +
                                              procfs_stat_field(stat.text, STAT_SYSTEM_TIME));
    return state == 'R' ? OS_RUNNING : OS_ASLEEP;
}

/* A thread that we trace needs no second stop, and may be asleep only by our doing. */
static enum os_activity allow_for_tracing(struct os_thread *thread, enum os_activity activity)
{
    struct tracer *tracer = &thread->process->tracker->tracer;
    struct tracee *tracee = tracer_find(tracer, thread->tid);
    if (!tracee)
        return activity;
    if (activity == OS_ASLEEP) {
        char state = tracer_check(tracer, tracee);
        return state == 't' || state == '?' ? OS_DELICATE : OS_ASLEEP;
    }
    bool has_vanished = thread->tid == thread->process->pid && !tracer_check(tracer, tracee);
    return has_vanished ? OS_RUNNING : OS_DELICATE;
}

const bool os_look_knows_sleepers = true;

void os_thread_look(struct os_thread *thread, struct os_look *look_ret)
{
    struct os_process *process = thread->process;
    look_ret->registers.known = 0;
    enum os_activity activity = process->tracker->has_only_stat
                                    ? look_at_stat(thread)
                                    : look_closely(thread, &look_ret->registers);
    if (activity == OS_RUNNING || activity == OS_ASLEEP) {
        process->living_tid = thread->tid;
        activity = allow_for_tracing(thread, activity);
    } else if (activity == OS_GONE && process->living_tid == thread->tid) {
        process->living_tid = process->pid;
    }
    if (activity != OS_RUNNING)
        thread->seen_running_ns = 0;
    look_ret->activity = activity;
    look_ret->cpu_ns = thread->counters.cpu_ns;
    look_ret->queued_ns = thread->counters.queued_ns;
}

bool os_thread_slept_on(struct os_thread *thread)
{
    if (thread->process->tracker->has_only_stat)
        return look_at_stat(thread) == OS_ASLEEP;
    struct counters counters;
    thread->is_parked = false;
    if (!read_counters(thread, &counters) || counters.dispatches != thread->counters.dispatches)
        return false;
    /* The look may have read its time just before it fell asleep, while that still lagged. */
    if (has_not_run(&thread->counters, &thread->in_call))
        thread->in_call = counters;
    /* Or an exec has given its id to a thread with as many dispatches. Another look will tell. */
    thread->is_parked = has_not_run(&counters, &thread->counters);
    thread->counters = counters;
    return thread->is_parked;
}

bool os_thread_keeps_id(struct os_thread *thread)
{
    return read_counters(thread, &(struct counters){0});
}

void os_thread_forget_sleep(struct os_thread *thread)
{
    thread->is_parked = false;
}

/* Other threads may have been looked at and stopped since its look. A sleeper must not be woken. */
static bool is_still_running(struct os_thread *thread)
{
    /* The time of a thread on a core lags, so only waiting makes sure that it has left its call. */
    uint64_t wait_ns = thread->way_out_ns == SURE_WAY_OUT_NS ? SURE_WAY_OUT_NS : 0;
    if (!wait_ns && os_now_ns() - thread->seen_running_ns < FRESH_LOOK_NS)
        return true;
    struct procfs_line line;
    do {
        if (!read_file(thread, &thread->syscall, "syscall", &line))
            return procfs_says_refused();
    } while (line.text[0] == 'r' && os_now_ns() - thread->seen_running_ns < wait_ns);
    return line.text[0] == 'r';
}

/* Asking about new ids takes long enough for both answers to go stale, so then it starts again. */
static bool may_stop_now(struct os_thread *thread)
{
    struct os_process *process = thread->process;
    for (int tries = 0;; tries++) {
        if (discovery_expects_tracer(process->member) || !is_still_running(thread))
            return false;
        /* A machine that starts processes all the time must not keep us from sampling. */
        if (tries == MOST_CATCH_UPS || !discovery_catch_up(&process->tracker->discovery))
            return true;
    }
}

/* Returns 0 or an errno: EAGAIN if it is listed already. */
static int seize(struct os_tracker *tracker, struct os_thread *thread)
{
    int cause = EAGAIN;
    bool was_cut_off = false;
    while (cause == EAGAIN && !tracer_find(&tracker->tracer, thread->tid)) {
        cause = tracer_seize(&tracker->tracer, thread->process->pid, thread->tid);
        was_cut_off |= cause == EAGAIN;
        if (cause == EAGAIN)
            tracker_collect(tracker);
    }
    /* That try may have got it at the end of its own exec, too late for a report of the exec. */
    if (was_cut_off && cause == ESRCH && process_has_called_exec(thread->process))
        tracer_follow_exec(&tracker->tracer, thread->process->pid);
    return cause;
}

struct error *os_thread_request_stop(struct os_thread *thread, bool *asked_ret)
{
    struct os_process *process = thread->process;
    struct os_tracker *tracker = process->tracker;
    *asked_ret = false;
    if (!may_stop_now(thread))
        return NULL;
    int cause = seize(tracker, thread);
    if (cause == EAGAIN || cause == ENOMEM || cause == ESRCH || (cause && has_ended(thread)))
        return NULL;
    if (cause)
        return tracker_check_access(tracker, process->pid, thread->tid, true);

    /*
     * If its file cannot be read, we may have seized a stranger that has its id by now. And an
     * interrupt would cut a core dump short; that answer cannot go stale, since a traced thread
     * stops before it takes a signal.
     */
    struct procfs_line stat;
    uint64_t state = 0;
    for (int tries = 0; !state && tries < 3; tries++)
        state = read_state(thread, &stat);
    bool is_ours = state && state != 'X';
    uint64_t flags = is_ours ? procfs_stat_field(stat.text, STAT_FLAGS)
                             : procfs_stat_number(thread->tid, STAT_FLAGS);
    bool is_dying = flags & STAT_FLAG_KILLED_BY_SIGNAL;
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
    struct system_call call = tracee->landing.call;
    thread->way_out_ns = 0;
    if ((call.number >= 0 || !thread->stopped_promptly) &&
        read_counters(thread, &thread->in_call)) {
        /* Stopped again before it is back in its wait, it would start its time-out yet again. */
        bool restarts = system_call_rule(&call)->interruption == RESTARTS_TIMEOUT &&
                        tracee->landing.result == -EINTR;
        thread->uses_timeouts |= restarts;
        thread->way_out_ns = restarts ? SURE_WAY_OUT_NS : WAY_OUT_NS;
    }
    tracer_release(&tracker->tracer, tracee);
}
