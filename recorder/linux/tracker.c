/* The sampler as a parent and tracer: starts or finds the program, and waits for what it reports.
 */
#include "recorder/linux/tracker.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "recorder/linux/command.h"
#include "recorder/linux/refusal.h"

#define RESERVED_FDS 24U

/* A thread that is on a core stops well within this. */
#define SPIN_NS (40 * NS_PER_US)

/* struct sched_attr, which older C libraries lack and whose kernel header clashes with theirs. */
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns;
    uint64_t deadline_ns;
    uint64_t period_ns;
};

/* A sampler that waits for a core is late, or worse, waits while it holds a thread. */
static void ask_for_prompt_scheduling(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, 0, -15);
    /* From Linux 6.12, a short slice lets anyone preempt on waking. */
    struct scheduling scheduling = {.size = sizeof(scheduling),
                                    .nice = getpriority(PRIO_PROCESS, 0),
                                    .slice_ns = 300 * NS_PER_US};
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

/* Only after the launch, since the command would inherit all this. */
static void settle_in(struct os_tracker *tracker, os_pid pid)
{
    setsid();
    link_close_descriptors(-1, LINK_INHERITED);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        link_discard_stream(fd);
    ask_for_prompt_scheduling();

    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > RESERVED_FDS)
        tracker->spare_fds = files.rlim_cur - RESERVED_FDS;
    cpu_set_t cores;
    tracker->cores = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
                                                                      : CPU_SETSIZE;
    tracker->first_pid = pid;
}

struct error *os_tracker_create(struct os_link *link, bool follows_children,
                                struct os_tracker **tracker_ret)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_new("/proc is not mounted for this pid namespace, and rec needs it");
    if (access("/proc/self/schedstat", R_OK) < 0 || access("/proc/self/syscall", F_OK) < 0)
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

struct error *os_tracker_launch(struct os_tracker *tracker, char *const *command, os_pid *pid_ret)
{
    struct error *error = command_launch(tracker->link, command, &tracker->command_pid);
    tracker->link->shared->command_pid = error ? -1 : tracker->command_pid;
    if (error)
        return error;
    *pid_ret = (os_pid)tracker->command_pid;
    tracker->discovery.adopts_orphans = true;
    settle_in(tracker, *pid_ret);
    return NULL;
}

struct error *os_tracker_attach(struct os_tracker *tracker, bool stops_threads, os_pid *pid)
{
    char status[PROCFS_STATUS_SIZE];
    if (!procfs_read(*pid, "status", status, sizeof(status)))
        return error_new("cannot record process %u: there is no such process", *pid);
    if (*procfs_field(status, "State") == 'Z' && procfs_number(status, "Threads", 10) <= 1)
        return error_new("cannot record process %u: it has ended", *pid);
    *pid = (os_pid)procfs_number(status, "Tgid", 10);
    if (*pid == tracker->discovery.writer_pid || *pid == tracker->discovery.sampler_pid)
        return error_new("cannot record process %u: it is rec itself", *pid);

    /* Reading this file takes the same rights as tracing, and disturbs nothing. */
    char call[16];
    bool is_alive = *procfs_field(status, "State") != 'Z';
    if (is_alive &&
        (!procfs_read(*pid, "syscall", call, sizeof(call)) || !*procfs_field(status, "VmSize") ||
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

static void take_stop(struct os_tracker *tracker, os_tid tid, int status)
{
    os_tid former_tid = tracee_free_after_exec(tid, status);
    if (former_tid) {
        forget_id(tracker, former_tid);
        forget_id(tracker, tid);
        return;
    }
    struct tracee *tracee = tracker_find_tracee(tracker, tid);
    if (!tracee) {
        /* It was seized at the end of its exec, under the id that it had before. */
        struct tracee renamed = {.tid = tid};
        tracee_handle_stop(&renamed, status);
        tracee_release(&renamed);
        return;
    }
    tracee_handle_stop(tracee, status);
    if (tracee->phase == TRACEE_HELD && !tracee->thread)
        tracee_release(tracee);
    if (tracee->phase == TRACEE_FREE)
        forget(tracker, tracee);
}

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void take_end(struct os_tracker *tracker, const siginfo_t *report)
{
    forget_id(tracker, (os_tid)report->si_pid);
    if (report->si_pid != tracker->command_pid || tracker->command_ended)
        return;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    bool exited = report->si_code == CLD_EXITED;
    tracker->exit = (struct os_exit){
        .code = exited ? (uint32_t)report->si_status : 0,
        .signal = exited ? 0 : report->si_status,
        .cpu_ns = ns_of(usage.ru_utime) + ns_of(usage.ru_stime),
    };
    tracker->command_ended = tracker->has_news = true;
    tracker->link->shared->command_pid = -1;
    if (tracker->link->shared->command_is_stopped)
        command_mirror_stop(tracker->link, 0);
}

static bool collect_one(struct os_tracker *tracker)
{
    siginfo_t report = {0};
    if (waitid(P_ALL, 0, &report, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | __WALL) < 0 ||
        !report.si_pid)
        return false;
    if (report.si_code == CLD_TRAPPED)
        take_stop(tracker, (os_tid)report.si_pid, report.si_status);
    else if (report.si_code != CLD_STOPPED && report.si_code != CLD_CONTINUED)
        take_end(tracker, &report);
    else if (report.si_pid == tracker->command_pid)
        command_mirror_stop(tracker->link, report.si_code == CLD_STOPPED ? report.si_status : 0);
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

static sigset_t waking_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, LINK_WAKE_SIGNAL);
    return signals;
}

struct error *tracker_also_wake_for(struct os_tracker *tracker, int fd)
{
    sigset_t signals = waking_signals();
    file_close(&tracker->signal_fd);
    if (fd >= 0)
        tracker->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    tracker->wake_fd = tracker->signal_fd < 0 ? -1 : fd;
    return tracker->wake_fd != fd ? error_errno(errno, "cannot watch for signals") : NULL;
}

/* Returns the signal, or 0 at the deadline or for the wake_fd. */
static int sleep_until(const struct os_tracker *tracker, uint64_t deadline_ns)
{
    uint64_t now = os_now_ns();
    if (now >= deadline_ns)
        return 0;
    uint64_t left = deadline_ns - now;
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    if (tracker->wake_fd >= 0) {
        struct pollfd sources[] = {{.fd = tracker->signal_fd, .events = POLLIN},
                                   {.fd = tracker->wake_fd, .events = POLLIN}};
        if (ppoll(sources, ARRAY_COUNT(sources), &timeout, NULL) <= 0 || !sources[0].revents)
            return 0;
        timeout = (struct timespec){0};
    }
    sigset_t signals = waking_signals();
    int signal = sigtimedwait(&signals, NULL, &timeout);
    return MAX_OF(signal, 0);
}

bool os_tracker_wait(struct os_tracker *tracker, uint64_t deadline_ns, struct os_stop *stop_ret)
{
    if (deadline_ns == 0 && tracker->tracees.count == 0)
        return false;
    while (!collect_held(tracker, stop_ret)) {
        if ((deadline_ns && tracker->has_news) || sleep_until(tracker, deadline_ns) != SIGCHLD) {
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
    char status[PROCFS_STATUS_SIZE];
    return procfs_read(tid, "status", status, sizeof(status)) &&
           *procfs_field(status, "State") != 'Z' &&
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
