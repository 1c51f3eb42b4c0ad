/* The sampler as a parent: starts or finds the program, and waits for what the kernel reports. */
#include "recorder/linux/tracker.h"

#include <errno.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/linux/refusal.h"

#define RESERVED_FDS 24U

/* Only after the launch, since the command would inherit all this. */
static void settle_in(struct os_tracker *tracker, os_pid pid)
{
    struct kernel_resources resources = kernel_become_daemon();
    tracker->spare_fds = resources.descriptors - MIN_OF(resources.descriptors, RESERVED_FDS);
    tracker->cores = resources.cores;
    discovery_add_root(&tracker->discovery, pid, !tracker->command_pid);
}

static bool has_only_stat(void)
{
    /* A kernel that has schedstat but keeps no counts gives zeros. */
    AUTO_FREE char *counters = procfs_read_path("/proc/self/schedstat");
    if (counters ? strcmp(counters, "0 0 0\n") == 0 : procfs_says_gone())
        return true;
    return !kernel_stat("/proc/self/syscall", &(struct kernel_file){0}) && procfs_says_gone();
}

struct error *os_tracker_create(struct os_link *link, bool follows_children,
                                struct os_tracker **tracker_ret)
{
    AUTO_FREE char *own = procfs_read_path("/proc/self/status");
    if (!own || procfs_number(own, "Pid", 10) != kernel_own_pid())
        return error_new("/proc is not mounted for this pid namespace, and rec needs it");
    struct os_tracker *tracker = calloc(1, sizeof(*tracker));
    if (!tracker)
        return error_no_memory();
    tracker->link = link;
    tracker->wake_fd = tracker->signal_fd = -1;
    discovery_init(&tracker->discovery, follows_children, (os_pid)link->writer_pid,
                   &tracker->spare_fds);
    tracker->has_only_stat = has_only_stat();
    *tracker_ret = tracker;
    return NULL;
}

const char *os_tracker_limitation(const struct os_tracker *tracker)
{
    return tracker->has_only_stat
               ? "this system lacks /proc/PID/schedstat or /proc/PID/syscall, as sandboxes do: "
                 "only Python frames can be recorded, and CPU time comes in steps of 10 ms"
               : NULL;
}

struct error *os_tracker_launch(struct os_tracker *tracker, char *const *command, os_pid *pid_ret)
{
    pid_t pid = kernel_spawn(command, &tracker->link->inheritance);
    tracker->link->shared->command_pid = pid > 0 ? pid : -1;
    if (pid == 0)
        return error_errno(errno, "cannot run %s", command[0]);
    if (pid < 0)
        return error_new("cannot start %s: %s", command[0], strerror(errno));
    tracker->command_pid = pid;
    *pid_ret = (os_pid)tracker->command_pid;
    settle_in(tracker, *pid_ret);
    return NULL;
}

/* Reading this file needs the same permission as tracing, and disturbs nothing. */
static bool lacks_permission(const struct os_tracker *tracker, os_tid tid)
{
    AUTO_BUFFER struct buffer text = {0};
    return !procfs_append(tid, tracker->has_only_stat ? "auxv" : "syscall", 1, &text) &&
           procfs_says_refused();
}

/* We do not trace ourselves, so any error but ESRCH comes from a seccomp filter. */
static bool ptrace_is_forbidden(void)
{
    return !kernel_interrupt(kernel_own_pid()) && errno != ESRCH;
}

struct error *tracker_check_access(const struct os_tracker *tracker, os_pid pid, os_tid tid,
                                   bool stops)
{
    /* The files of a thread that is ending are root's, and an exec may give its id to another. */
    bool was_refused = lacks_permission(tracker, tid);
    AUTO_FREE char *status = procfs_read(tid, "status");
    if (!status || !*procfs_field(status, "VmSize"))
        return NULL;
    if ((was_refused && lacks_permission(tracker, tid)) || (stops && ptrace_is_forbidden()))
        return refusal_diagnose(pid, tid);
    /* A diagnosis would look again, and blame something else if the debugger had left by then. */
    return stops ? refusal_by_debugger(pid, tid, status) : NULL;
}

struct error *os_tracker_attach(struct os_tracker *tracker, bool stops_threads, os_pid *pid)
{
    AUTO_FREE char *status = procfs_read(*pid, "status");
    if (!status)
        return error_new("cannot record process %u: there is no such process", *pid);
    if (*procfs_field(status, "State") == 'Z' && procfs_number(status, "Threads", 10) <= 1)
        return error_new("cannot record process %u: it has ended", *pid);
    *pid = (os_pid)procfs_number(status, "Tgid", 10);
    if (*pid == tracker->discovery.writer_pid || *pid == tracker->discovery.sampler_pid)
        return error_new("cannot record process %u: it is rec itself", *pid);

    if (procfs_stat_number(*pid, STAT_FLAGS) & STAT_FLAG_KERNEL_THREAD)
        return error_new("cannot record process %u: it is a kernel thread", *pid);
    struct error *error = tracker_check_access(tracker, *pid, *pid, stops_threads);
    if (!error)
        settle_in(tracker, *pid);
    return error;
}

bool os_tracker_command_ended(struct os_tracker *tracker, struct os_exit *exit_ret)
{
    /* The time of an orphan counts only once it is reaped. */
    if (tracker->command_ended)
        tracker_collect(tracker);
    *exit_ret = tracker->exit;
    exit_ret->cpu_ns = tracker->command_ended ? kernel_reaped_cpu_time() : 0;
    return tracker->command_ended;
}

void os_tracker_discover(struct os_tracker *tracker, bool thorough, struct os_sightings *sightings)
{
    discovery_look(&tracker->discovery, thorough, sightings);
}

void os_tracker_note_births(struct os_tracker *tracker, uint64_t now_ns)
{
    discovery_note_births(&tracker->discovery, now_ns);
}

/* Has the writer stop or continue as the command just did. `signal` is 0 for continuing. */
static void mirror_stop(struct os_link *link, int signal)
{
    link->shared->command_is_stopped = signal != 0;
    if (!os_link_writer_is_gone(link))
        kernel_send_signal((os_pid)link->writer_pid, signal ? signal : SIGCONT);
}

static void end_command(struct os_tracker *tracker, const struct kernel_report *report)
{
    bool exited = report->event == KERNEL_EXITED;
    tracker->exit = (struct os_exit){
        .code = exited ? (uint32_t)report->value : 0,
        .signal = exited ? 0 : report->value,
    };
    tracker->command_ended = tracker->has_news = true;
    tracker->link->shared->command_pid = -1;
    if (tracker->link->shared->command_is_stopped)
        mirror_stop(tracker->link, 0);
}

static bool collect_one(struct os_tracker *tracker)
{
    struct kernel_report report;
    if (!kernel_next_report(&report))
        return false;
    tracer_take_report(&tracker->tracer, &report);
    if ((pid_t)report.tid != tracker->command_pid || tracker->command_ended)
        return true;
    if (report.event == KERNEL_EXITED || report.event == KERNEL_KILLED)
        end_command(tracker, &report);
    else if (report.event == KERNEL_SUSPENDED || report.event == KERNEL_CONTINUED)
        mirror_stop(tracker->link, report.event == KERNEL_SUSPENDED ? report.value : 0);
    return true;
}

void tracker_collect(struct os_tracker *tracker)
{
    while (collect_one(tracker)) {
    }
}

static bool is_waiting(const struct landing *landing)
{
    struct system_call call = landing->call;
    int64_t result = landing->result;
    /* fork gives up with ERESTARTNOINTR if a signal came at any time in its work. */
    return call.number >= 0 && (system_call_waits(&call) || (system_call_was_interrupted(result) &&
                                                             result != -KERNEL_ERESTARTNOINTR));
}

static struct os_stop describe_stop(const struct tracee *tracee)
{
    uint64_t found_ns = tracee->found_stopped_ns;
    struct os_thread *thread = tracee->owner;
    thread->process->living_tid = thread->tid;
    thread->thread_pointer = convention_thread_pointer(&tracee->registers);
    thread->stopped_promptly = found_ns - tracee->asked_ns < 2 * PROMPT_STOP_NS;
    return (struct os_stop){
        .owner = thread->owner,
        .registers = convention_registers(&tracee->registers),
        .is_waiting = is_waiting(&tracee->landing),
        .is_unrepaired = tracer_may_have_harmed(tracee),
        /* One that took longer was waiting for a core, which is no doing of ours. */
        .held_since_ns = MAX_OF(tracee->asked_ns, found_ns - PROMPT_STOP_NS),
    };
}

/* Takes reports until one is of a thread that is now held. */
static bool collect_held(struct os_tracker *tracker, struct os_stop *stop_ret)
{
    do {
        vector_for_each (tracee, &tracker->tracer.tracees) {
            if (tracee->state == TRACEE_HELD) {
                *stop_ret = describe_stop(tracee);
                return true;
            }
        }
    } while (collect_one(tracker));
    return false;
}

struct error *tracker_also_wake_for(struct os_tracker *tracker, int fd)
{
    kernel_close(&tracker->signal_fd);
    if (fd >= 0)
        tracker->signal_fd = kernel_open_signals();
    tracker->wake_fd = tracker->signal_fd < 0 ? -1 : fd;
    return tracker->wake_fd != fd ? error_errno(errno, "cannot watch for signals") : NULL;
}

/* True if there may be reports. */
static bool sleep_until(const struct os_tracker *tracker, uint64_t deadline_ns)
{
    uint64_t now = os_now_ns();
    return now < deadline_ns &&
           kernel_sleep(deadline_ns - now, tracker->wake_fd, tracker->signal_fd);
}

bool os_tracker_wait(struct os_tracker *tracker, uint64_t deadline_ns, struct os_stop *stop_ret)
{
    if (deadline_ns == 0 && tracker->tracer.tracees.count == 0)
        return false;
    while (!collect_held(tracker, stop_ret)) {
        if ((deadline_ns && tracker->has_news) || !sleep_until(tracker, deadline_ns)) {
            tracker->has_news &= deadline_ns == 0;
            return false;
        }
    }
    return true;
}

bool os_tracker_wait_briefly(struct os_tracker *tracker, struct os_stop *stop_ret)
{
    /* Waking from a sleep takes longer than the stop. But a busy core may be the thread's own. */
    bool spins = tracker->discovery.runnable <= tracker->cores;
    for (const struct tracee *tracee; !collect_held(tracker, stop_ret);) {
        tracee = tracer_find(&tracker->tracer, tracker->last_asked);
        if (!spins || !tracee || tracee->state != TRACEE_STOPPING ||
            os_now_ns() - tracee->asked_ns > PROMPT_STOP_NS)
            return false;
    }
    return true;
}

void os_tracker_destroy(struct os_tracker *tracker)
{
    if (!tracker)
        return;
    /* Exiting would free them too, but with their system calls unrepaired. */
    for (tracker_collect(tracker); !tracer_wind_down(&tracker->tracer); tracker_collect(tracker)) {
        tracker->link->shared->sampler_lingers = true;
        sleep_until(tracker, os_now_ns() + 100 * NS_PER_MS);
    }
    vector_deinit(&tracker->tracer.tracees);
    discovery_deinit(&tracker->discovery);
    free(tracker);
}
