/* Looking at a thread through /proc, and stopping it. */
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "formats/base/cursor.h"
#include "formats/base/duration.h"
#include "recorder/linux/refusal.h"
#include "recorder/linux/tracker.h"

/* How far above a sleeper's stack pointer its thread control block is looked for. */
#define CONTROL_BLOCK_SEARCH (8U << 20)
#define CONTROL_BLOCK_ALIGNMENT 64U

/* A thread that has had this much CPU time since it woke has left the call that it slept in. */
#define WAY_OUT_NS (20 * NS_PER_US)

/* As a rule a child has called exec, or asked to be traced, before it has used this much. */
#define INFANCY_NS (2 * NS_PER_MS)
#define FLAG_FORKED_WITHOUT_EXEC 0x40U
#define FLAG_KILLED_BY_SIGNAL 0x400U

struct os_thread *os_thread_open(struct os_process *process, os_tid tid, void *owner)
{
    struct os_thread *thread = malloc(sizeof(*thread));
    if (thread)
        *thread = (struct os_thread){.process = process,
                                     .tid = tid,
                                     .owner = owner,
                                     .schedstat = -1,
                                     .syscall = -1,
                                     .stat = -1};
    return thread;
}

void os_thread_close(struct os_thread *thread)
{
    if (!thread)
        return;
    struct os_tracker *tracker = thread->process->tracker;
    struct tracee *tracee = tracker_find_tracee(tracker, thread->tid);
    if (tracee) {
        tracee->thread = NULL;
        if (tracee->phase == TRACEE_HELD)
            tracker_release(tracker, tracee);
    }
    procfs_close_kept(&thread->schedstat, &tracker->spare_fds);
    procfs_close_kept(&thread->syscall, &tracker->spare_fds);
    procfs_close_kept(&thread->stat, &tracker->spare_fds);
    free(thread);
}

os_tid os_thread_own_tid(struct os_thread *thread)
{
    AUTO_FREE char *status = NULL;
    if (thread->process->in_other_namespace && (status = procfs_read(thread->tid, "status")))
        return procfs_own_id(status, thread->tid);
    return thread->tid;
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
    return procfs_read_kept(fd, &process->tracker->spare_fds, process->pid, thread->tid, name,
                            line);
}

static bool read_schedstat(struct os_thread *thread, struct os_look *look, uint64_t *dispatches_ret)
{
    struct procfs_line line;
    if (!read_file(thread, &thread->schedstat, "schedstat", &line))
        return false;
    char *at = line.text;
    look->cpu_ns = strtoull(at, &at, 10);
    look->queued_ns = strtoull(at, &at, 10);
    *dispatches_ret = strtoull(at, &at, 10);
    return true;
}

/* 0 if they cannot be read. */
static uint64_t read_flags(struct os_thread *thread)
{
    struct procfs_line line;
    return read_file(thread, &thread->stat, "stat", &line)
               ? procfs_stat_field(line.text, STAT_FLAGS)
               : 0;
}

/* "NUMBER ARGUMENTS... SP PC", or "-1 SP PC" for a thread that sleeps outside any call. */
static void parse_sleeper(char *text, struct system_call *call, struct registers *registers)
{
    call->number = strtol(text, &text, 10);
    for (size_t i = 0; call->number >= 0 && i < ARRAY_COUNT(call->arguments); i++)
        call->arguments[i] = strtoull(text, &text, 16);
    registers->values[REGISTER_STACK] = strtoull(text, &text, 16);
    registers->values[REGISTER_PC] = strtoull(text, &text, 16);
    registers->known = 1U << REGISTER_STACK | 1U << REGISTER_PC;
    if (call->number >= 0) {
        /* vfork keeps its return address here. */
        registers->values[REGISTER_RDI] = call->arguments[0];
        registers->known |= 1U << REGISTER_RDI;
    }
}

static bool has_ended(const struct os_thread *thread)
{
    AUTO_FREE char *status = procfs_read(thread->tid, "status");
    if (!status)
        return true;
    char state = *procfs_field(status, "State");
    return state == 'Z' || state == 'X';
}

static void note_in_call(struct os_thread *thread, const struct os_look *look, uint64_t dispatches)
{
    thread->may_be_in_call = true;
    thread->dispatches_in_call = dispatches;
    thread->cpu_ns_in_call = look->cpu_ns;
}

/*
 * A stop that finds it there would start again a time-out that has just run out. And stops that
 * follow each other faster than it gets a core would keep it from ever going on.
 */
static bool is_still_in_call(struct os_thread *thread, const struct os_look *look)
{
    /* The time of a thread that is on a core lags, but that of one that lost its core is exact. */
    uint64_t used_ns = look->cpu_ns - thread->cpu_ns_in_call;
    thread->may_be_in_call &= used_ns < WAY_OUT_NS;
    return thread->may_be_in_call && (used_ns || thread->dispatches == thread->dispatches_in_call);
}

/* While it is traced, exec would grant it no privileges, and PTRACE_TRACEME would fail. */
static bool is_fresh_from_fork(struct os_thread *thread, const struct os_look *look)
{
    if (thread->has_left_fork || thread->tid != thread->process->pid || look->cpu_ns >= INFANCY_NS)
        return false;
    thread->has_left_fork = !(read_flags(thread) & FLAG_FORKED_WITHOUT_EXEC);
    return !thread->has_left_fork;
}

static enum os_activity read_activity(struct os_thread *thread, struct os_look *look)
{
    struct registers *registers = &look->registers;

    /* A short count might then be a real time-out, which a remainder would double. */
    bool was_in_transfer = thread->was_in_transfer;
    thread->was_in_transfer = false;

    /* If we have lost the right to look, the attempt to stop it will say why. */
    struct procfs_line line;
    if (!read_file(thread, &thread->syscall, "syscall", &line))
        return has_ended(thread) ? OS_GONE : OS_RUNNING;
    if (line.text[0] == 'r')
        return was_in_transfer || is_still_in_call(thread, look) || is_fresh_from_fork(thread, look)
                   ? OS_DELICATE
                   : OS_RUNNING;

    struct system_call call = {0};
    parse_sleeper(line.text, &call, registers);
    if (!registers->values[REGISTER_PC] || call.number == SYS_exit || call.number == SYS_exit_group)
        return has_ended(thread) ? OS_GONE : OS_DELICATE;
    thread->was_in_transfer = system_call_blocks_midway(&call);
    if (system_call_can_restart(&call))
        note_in_call(thread, look, thread->dispatches);
    return OS_ASLEEP;
}

const bool os_look_knows_sleepers = true;

void os_thread_look(struct os_thread *thread, struct os_look *look_ret)
{
    uint64_t dispatches;
    look_ret->activity = OS_GONE;
    if (!read_schedstat(thread, look_ret, &dispatches))
        return;
    look_ret->activity = OS_UNMOVED;
    if (thread->is_parked && dispatches == thread->dispatches)
        return;
    thread->dispatches = dispatches;
    thread->is_parked = false;
    look_ret->activity = read_activity(thread, look_ret);
    if (look_ret->activity != OS_GONE)
        thread->process->living_tid = thread->tid;

    struct os_tracker *tracker = thread->process->tracker;
    if (look_ret->activity == OS_RUNNING && thread->tid == thread->process->pid)
        tracker_forget_if_vanished(tracker, thread->tid);

    /* While its stop is due it is asleep only by our doing. */
    const struct tracee *tracee = tracker_find_tracee(tracker, thread->tid);
    if (tracee && (look_ret->activity == OS_RUNNING ||
                   (look_ret->activity == OS_ASLEEP && tracee->phase == TRACEE_HELD)))
        look_ret->activity = OS_DELICATE;
}

bool os_thread_slept_on(struct os_thread *thread)
{
    struct os_look look;
    uint64_t dispatches;
    thread->is_parked =
        read_schedstat(thread, &look, &dispatches) && dispatches == thread->dispatches;
    return thread->is_parked;
}

void os_thread_forget_sleep(struct os_thread *thread)
{
    thread->is_parked = false;
}

static bool traces_sibling(const struct os_tracker *tracker, os_pid pid)
{
    vector_for_each (tracee, &tracker->tracees) {
        if (tracee->pid == pid)
            return true;
    }
    return false;
}

/* Also of one that has died: an exec waits until we reap it, so it must be listed. */
static bool is_traced_by(const struct os_tracker *tracker, const struct os_thread *thread)
{
    AUTO_FREE char *status = procfs_read(thread->tid, "status");
    return status && procfs_number(status, "TracerPid", 10) == tracker->discovery.sampler_pid;
}

/* Traces it, and sees to it that it will stop or end. Returns 0 or an errno. */
static int seize(struct os_tracker *tracker, struct os_thread *thread)
{
    for (;; tracker_collect(tracker)) {
        int cause =
            kernel_seize(thread->tid, traces_sibling(tracker, thread->process->pid)) ? 0 : errno;
        if (cause && cause != EINTR)
            return cause;
        /*
         * An interrupt would cut its core dump short. The answer cannot go stale, since a traced
         * thread stops before it takes a signal.
         */
        if (read_flags(thread) & FLAG_KILLED_BY_SIGNAL)
            return !cause || is_traced_by(tracker, thread) ? 0 : ESRCH;
        if (kernel_interrupt(thread->tid))
            return 0;
        if (!cause)
            return is_traced_by(tracker, thread) ? 0 : ESRCH; /* An exec may have changed its id. */
    }
}

struct error *os_thread_request_stop(struct os_thread *thread, bool *asked_ret)
{
    struct os_tracker *tracker = thread->process->tracker;
    os_pid pid = thread->process->pid;
    *asked_ret = false;
    if (tracker_find_tracee(tracker, thread->tid) ||
        !vector_reserve(&tracker->tracees, tracker->tracees.count + 1))
        return NULL;
    int cause = seize(tracker, thread);
    /* The first thread may just have died in another's exec, which has taken over its id. */
    if (cause == EPERM && thread->tid == pid)
        cause = seize(tracker, thread);
    if (cause == ESRCH || (cause && has_ended(thread)))
        return NULL;
    /* It was seized under the id that it had before exec, and may never have been asked to stop. */
    if (cause && tracker_traces(tracker, thread->tid)) {
        if (!(read_flags(thread) & FLAG_KILLED_BY_SIGNAL))
            kernel_interrupt(thread->tid);
        return NULL;
    }
    if (cause)
        return refusal_diagnose(pid, thread->tid);
    tracker->last_asked = thread->tid;
    *asked_ret = vector_append(
        &tracker->tracees,
        (struct tracee){.pid = pid, .tid = thread->tid, .thread = thread, .asked_ns = os_now_ns()});
    return NULL;
}

void os_thread_release(struct os_thread *thread)
{
    struct os_tracker *tracker = thread->process->tracker;
    struct tracee *tracee = tracker_find_tracee(tracker, thread->tid);
    if (!tracee || tracee->phase != TRACEE_HELD)
        return;
    struct os_look look;
    uint64_t dispatches;
    /* One that was caught on a core, in its own code, has nothing to be spared. */
    if ((!tracee->was_prompt || tracee_is_in_call(tracee)) &&
        read_schedstat(thread, &look, &dispatches))
        note_in_call(thread, &look, dispatches);
    tracker_release(tracker, tracee);
}

/* C libraries put a thread's control block above its stack, and it starts with its own address. */
static uint64_t search_control_block(struct os_process *process, uint64_t stack_pointer)
{
    uint8_t page[ARCH_PAGE_SIZE];
    uint64_t first = stack_pointer & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
    uint64_t at = first;
    for (; at - first < CONTROL_BLOCK_SEARCH && os_process_read(process, at, page, sizeof(page));
         at += sizeof(page)) {
        struct cursor cursor = cursor_over(page, sizeof(page));
        for (size_t offset = 0; offset < sizeof(page); offset += CONTROL_BLOCK_ALIGNMENT) {
            cursor_seek(&cursor, offset);
            uint64_t self = cursor_u64(&cursor);
            cursor_u64(&cursor);
            if (self == at + offset && self > stack_pointer && cursor_u64(&cursor) == self)
                return self;
        }
    }
    return at;
}

const bool os_stack_top_is_exact = false;

uint64_t os_thread_stack_top(struct os_thread *thread, uint64_t stack_pointer)
{
    struct os_process *process = thread->process;
    if (thread->tid == process->pid)
        return process->first_stack_top;
    if (!thread->thread_pointer)
        thread->thread_pointer = search_control_block(process, stack_pointer);
    return thread->thread_pointer;
}

uint64_t os_interrupted_stack_pointer(const void *copy, size_t size)
{
    /* A signal frame saves rsp, rip, the flags, and then cs, gs, fs and ss in one word. */
    const uint64_t user_segments = UINT64_C(0x002b000000000033);
    const size_t distance = 3 * sizeof(uint64_t);
    uint64_t outermost = 0;
    struct cursor segments = cursor_over(copy, size);
    struct cursor stack_pointers = segments;
    for (cursor_seek(&segments, distance); cursor_left(&segments);) {
        uint64_t stack_pointer = cursor_u64(&stack_pointers);
        if (cursor_u64(&segments) == user_segments)
            outermost = stack_pointer;
    }
    return outermost;
}
