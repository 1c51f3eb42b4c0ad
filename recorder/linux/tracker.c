/* The sampler as a parent and tracer: starts or finds the program, and waits for what it reports.
 */
#include "recorder/linux/tracker.h"

#include <errno.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/linux/refusal.h"

#define RESERVED_FDS 24U

/* A thread that is on a core stops well within this. */
#define SPIN_NS (40 * NS_PER_US)

/* Only after the launch, since the command would inherit all this. */
static void settle_in(struct os_tracker *tracker, os_pid pid)
{
    struct kernel_resources resources = kernel_become_daemon();
    tracker->spare_fds = resources.descriptors - MIN_OF(resources.descriptors, RESERVED_FDS);
    tracker->cores = resources.cores;
    tracker->first_pid = pid;
}

struct error *os_tracker_create(struct os_link *link, bool follows_children,
                                struct os_tracker **tracker_ret)
{
    AUTO_FREE char *own = procfs_read_path("/proc/self/status");
    if (!own || procfs_number(own, "Pid", 10) != kernel_own_pid())
        return error_new("/proc is not mounted for this pid namespace, and rec needs it");
    struct kernel_file file;
    if (!kernel_stat("/proc/self/schedstat", &file) || !kernel_stat("/proc/self/syscall", &file))
        return error_new(
            "this kernel lacks /proc/PID/schedstat or /proc/PID/syscall, and rec needs both");
    struct os_tracker *tracker = calloc(1, sizeof(*tracker));
    if (!tracker)
        return error_no_memory();
    tracker->link = link;
    tracker->wake_fd = tracker->signal_fd = -1;
    discovery_init(&tracker->discovery, follows_children, (os_pid)link->writer_pid);
    *tracker_ret = tracker;
    return NULL;
}

static struct error *explain_launch(const char *name, bool reached_exec)
{
    int cause = errno;
    const char *suffix = strrchr(name, '.');
    bool is_script = suffix && strcmp(suffix, ".py") == 0;
    if (reached_exec)
        return error_errno(cause, "cannot run %s%s", name,
                           is_script ? " (for a script, put `python` before it)" : "");
    return error_new("cannot start %s: %s", name, strerror(cause));
}

struct error *os_tracker_launch(struct os_tracker *tracker, char *const *command, os_pid *pid_ret)
{
    pid_t pid = kernel_spawn(command, &tracker->link->inheritance);
    tracker->link->shared->command_pid = pid > 0 ? pid : -1;
    if (pid <= 0)
        return explain_launch(command[0], pid == 0);
    tracker->command_pid = pid;
    *pid_ret = (os_pid)tracker->command_pid;
    tracker->discovery.adopts_orphans = true;
    settle_in(tracker, *pid_ret);
    return NULL;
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

    /* Reading this file takes the same rights as tracing, and disturbs nothing. */
    AUTO_FREE char *call = procfs_read(*pid, "syscall");
    bool is_alive = *procfs_field(status, "State") != 'Z';
    if (is_alive && (!call || !*procfs_field(status, "VmSize") ||
                     (stops_threads && procfs_number(status, "TracerPid", 10))))
        return refusal_diagnose(*pid, *pid);
    settle_in(tracker, *pid);
    return NULL;
}

bool os_tracker_command_ended(struct os_tracker *tracker, struct os_exit *exit_ret)
{
    *exit_ret = tracker->exit;
    return tracker->command_ended;
}

void os_tracker_discover(struct os_tracker *tracker, bool thorough, struct os_sightings *sightings)
{
    if (tracker->first_pid && map_put(&tracker->discovery.members, tracker->first_pid, 0)) {
        (void)vector_append(&sightings->threads,
                            (struct os_sighting){tracker->first_pid, tracker->first_pid});
        thorough |= !tracker->command_pid;
        tracker->first_pid = 0;
    }
    discovery_look(&tracker->discovery, thorough, sightings);
}

struct tracee *tracker_find_tracee(struct os_tracker *tracker, os_tid tid)
{
    vector_for_each (tracee, &tracker->tracees) {
        if (tracee->tid == tid)
            return tracee;
    }
    return NULL;
}

static void forget(struct os_tracker *tracker, struct tracee *tracee)
{
    remainder_deinit(&tracee->remainder);
    *tracee = tracker->tracees.items[--tracker->tracees.count];
}

static void forget_id(struct os_tracker *tracker, os_tid tid)
{
    struct tracee *tracee = tracker_find_tracee(tracker, tid);
    if (tracee)
        forget(tracker, tracee);
}

void tracker_release(struct os_tracker *tracker, struct tracee *tracee)
{
    tracee_release(tracee);
    if (tracee->phase == TRACEE_FREE)
        forget(tracker, tracee);
}

static void take_stop(struct os_tracker *tracker, const struct kernel_report *report)
{
    os_tid tid = report->tid;
    if (report->event == KERNEL_EXEC) {
        kernel_detach(tid, 0);
        forget_id(tracker, (os_tid)report->value);
        forget_id(tracker, tid);
        return;
    }
    struct tracee *tracee = tracker_find_tracee(tracker, tid);
    if (!tracee) {
        /* It was seized at the end of its exec, under the id that it had before. */
        struct tracee renamed = {.tid = tid};
        tracee_handle_stop(&renamed, report);
        tracee_release(&renamed);
        return;
    }
    tracee_handle_stop(tracee, report);
    if (tracee->phase == TRACEE_HELD && !tracee->thread)
        tracee_release(tracee);
    if (tracee->phase == TRACEE_FREE)
        forget(tracker, tracee);
}

/* Has the writer stop or continue as the command just did. `signal` is 0 for continuing. */
static void mirror_stop(struct os_link *link, int signal)
{
    link->shared->command_is_stopped = signal != 0;
    if (!os_link_writer_is_gone(link))
        kernel_send_signal((os_pid)link->writer_pid, signal ? signal : SIGCONT);
}

static void take_end(struct os_tracker *tracker, const struct kernel_report *report)
{
    forget_id(tracker, report->tid);
    if ((pid_t)report->tid != tracker->command_pid || tracker->command_ended)
        return;
    bool exited = report->event == KERNEL_EXITED;
    tracker->exit = (struct os_exit){
        .code = exited ? (uint32_t)report->value : 0,
        .signal = exited ? 0 : report->value,
        .cpu_ns = kernel_reaped_cpu_time(),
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
    if (report.event <= KERNEL_EXEC)
        take_stop(tracker, &report);
    else if (report.event <= KERNEL_KILLED)
        take_end(tracker, &report);
    else if ((pid_t)report.tid == tracker->command_pid)
        mirror_stop(tracker->link, report.event == KERNEL_SUSPENDED ? report.value : 0);
    return true;
}

void tracker_collect(struct os_tracker *tracker)
{
    while (collect_one(tracker)) {
    }
}

/* Takes reports until one is of a thread that is now held. */
static bool collect_held(struct os_tracker *tracker, struct os_stop *stop_ret)
{
    do {
        vector_for_each (tracee, &tracker->tracees) {
            if (tracee->phase != TRACEE_HELD)
                continue;
            uint64_t now = os_now_ns();
            tracee->thread->thread_pointer = tracee->registers.fs_base;
            stop_ret->owner = tracee->thread->owner;
            stop_ret->is_waiting = tracee_is_waiting(tracee);
            /* One that took longer was waiting for a core, which is no doing of ours. */
            stop_ret->held_since_ns = MAX_OF(tracee->asked_ns, now - SPIN_NS);
            tracee->was_prompt = now - tracee->asked_ns < 2 * SPIN_NS;
            tracee_get_registers(tracee, &stop_ret->registers);
            return true;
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
    if (deadline_ns == 0 && tracker->tracees.count == 0)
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
        tracee = tracker_find_tracee(tracker, tracker->last_asked);
        if (!spins || !tracee || tracee->phase != TRACEE_STOPPING ||
            os_now_ns() - tracee->asked_ns > SPIN_NS)
            return false;
    }
    return true;
}

bool tracker_traces(const struct os_tracker *tracker, os_tid tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status");
    return status && *procfs_field(status, "State") != 'Z' &&
           procfs_number(status, "TracerPid", 10) == tracker->discovery.sampler_pid;
}

bool tracker_forget_if_vanished(struct os_tracker *tracker, os_tid tid)
{
    struct tracee *tracee = tracker_find_tracee(tracker, tid);
    if (!tracee || tracker_traces(tracker, tid))
        return false;
    forget(tracker, tracee);
    return true;
}

void os_tracker_destroy(struct os_tracker *tracker)
{
    if (!tracker)
        return;
    /* Exiting would free them too, but with their system calls unrepaired. */
    for (tracker_collect(tracker); tracker->tracees.count; tracker_collect(tracker)) {
        os_tid last = tracker->tracees.items[tracker->tracees.count - 1].tid;
        if (tracker_forget_if_vanished(tracker, last))
            continue;
        tracker->link->shared->sampler_lingers = true;
        sleep_until(tracker, os_now_ns() + 100 * NS_PER_MS);
    }
    vector_deinit(&tracker->tracees);
    discovery_deinit(&tracker->discovery);
    free(tracker);
}
