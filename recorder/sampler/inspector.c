/*
 * Threads are seen one after another, so "A waits for a lock" and "B holds it" may never have been
 * true together. A holder is therefore named only if the waiter has not run since its snapshot,
 * and the holder has either not run or still holds the lock.
 */
#include "recorder/sampler/inspector.h"

#include <inttypes.h>

#include "recorder/python/locks.h"
#include "recorder/python/variables.h"

struct finding {
    struct os_wait system;
    struct python_wait python;
    struct python_locks locks;
    struct buffer object;
    struct buffer variables;
    bool is_lasting;
    bool is_renewed; /* See note_renewal. */
};

static void finding_destroy(struct finding *finding)
{
    if (!finding)
        return;
    vector_deinit(&finding->locks.held);
    buffer_deinit(&finding->object);
    buffer_deinit(&finding->variables);
    free(finding);
}

void inspector_look(void *context, const struct snapshot *snapshot, bool is_still)
{
    struct sampler *sampler = context;
    struct subject *subject = snapshot->subject;
    finding_destroy(map_find_pointer(&sampler->findings, subject->id));
    struct finding *finding = calloc(1, sizeof(*finding));
    if (!map_put(&sampler->findings, subject->id, (uintptr_t)finding) || !finding) {
        free(finding);
        sampler->outbox.failed = true;
        return;
    }
    bool waits = !(snapshot->event.state & SAMPLE_RUNNING);
    if (waits)
        os_wait_read(subject->os, &finding->system);
    const struct python_frame *leaf = snapshot->event.python_frames.data;
    if (!is_still || !snapshot->event.python_frames.size || leaf->function == PYTHON_FRAME_GAP)
        return;
    if (waits)
        finding->python = python_find_wait(subject->python, &finding->system, &finding->object);
    python_find_held_locks(subject->python, &finding->locks);
    if (sampler->options->records_locals)
        python_put_variables(subject->python, &finding->variables);
}

/* Null unless the thread's last attempt gave its snapshot. */
static struct finding *finding_of(const struct sampler *sampler, const struct thread *thread)
{
    return thread->core.state == THREAD_DONE
               ? map_find_pointer(&sampler->findings, thread->subject.id)
               : NULL;
}

/* Of one process. */
struct holders {
    struct map by_lock;    /* The tid, or 0 where several threads seem to hold it. */
    struct map by_own_tid; /* The tid as rec sees it. */
};

static void holders_deinit(struct holders *holders)
{
    map_deinit(&holders->by_lock);
    map_deinit(&holders->by_own_tid);
}

static bool holds(const struct python_locks *locks, uint64_t lock)
{
    vector_for_each (held, &locks->held) {
        if (*held == lock)
            return true;
    }
    return false;
}

/* For a thread that may have run since its snapshot: keeps only what its frames still show. */
static void confirm(struct python_thread *thread, struct finding *finding)
{
    struct python_locks now = {.held = {0}};
    bool is_read = python_walk_again(thread);
    if (is_read)
        python_find_held_locks(thread, &now);
    size_t kept = 0;
    vector_for_each (lock, &finding->locks.held) {
        if (holds(&now, *lock))
            finding->locks.held.items[kept++] = *lock;
    }
    finding->locks.held.count = kept;
    vector_deinit(&now.held);

    /* A system that says nothing of waits cannot show that one has lasted, either. */
    if (is_read && !finding->system.is_known && finding->python.cause) {
        AUTO_BUFFER struct buffer module = {0};
        struct python_wait wait = python_find_wait(thread, &finding->system, &module);
        finding->is_lasting = wait.cause == finding->python.cause &&
                              wait.lock == finding->python.lock &&
                              wait.holder == finding->python.holder;
    }
}

/*
 * A wait for the GIL is a series of short waits on one futex, so its thread does run. It has lasted
 * if the thread is back in it. This must be seen before the GIL's holder is found not to have run.
 */
static void note_renewal(struct os_thread *thread, struct finding *finding)
{
    const struct os_wait *first = &finding->system;
    struct os_wait now;
    if (first->is_known && !(first->futex && first->has_timeout))
        return;
    os_wait_read(thread, &now);
    finding->is_renewed =
        now.futex && now.has_timeout && (!first->futex || first->futex == now.futex);
}

static bool add_holder(struct holders *holders, struct thread *thread, struct finding *finding)
{
    struct subject *subject = &thread->subject;
    if (!map_put(&holders->by_own_tid, os_thread_own_tid(subject->os), subject->tid))
        return false;
    if (!finding)
        return true;
    struct os_look look;
    os_thread_look(subject->os, &look);
    finding->is_lasting = look.activity == OS_UNMOVED;
    if (!finding->is_lasting && subject->python)
        confirm(subject->python, finding);
    vector_for_each (lock, &finding->locks.held) {
        const uint64_t *rival = map_find(&holders->by_lock, *lock);
        if (!map_put(&holders->by_lock, *lock, rival && *rival != subject->tid ? 0 : subject->tid))
            return false;
    }
    return true;
}

static os_tid find_holder(const struct holders *holders, const struct finding *finding)
{
    const uint64_t *tid;
    if (finding->python.cause == CAUSE_LOCK)
        tid = finding->is_lasting ? map_find(&holders->by_lock, finding->python.lock) : NULL;
    else
        tid = map_find(&holders->by_own_tid,
                       finding->python.cause ? finding->python.holder : finding->system.holder_tid);
    return tid ? (os_tid)*tid : 0;
}

/* The only thread of a recorded process, or 0. Waiting for the one is waiting for the other. */
static os_tid only_thread(const struct sampler *sampler, os_pid pid)
{
    const struct process *process = map_find_pointer(&sampler->process_by_pid, pid);
    return process && process->threads.count == 1 ? process->threads.items[0]->subject.tid : 0;
}

static void announce(struct sampler *sampler, const struct thread *thread, struct finding *finding,
                     os_tid holder)
{
    enum wait_cause cause = finding->python.cause ? finding->python.cause : finding->system.cause;
    /* What looked like a thread's id in the futex was some other number. */
    if (finding->system.cause == CAUSE_THREAD && !holder)
        cause = CAUSE_UNKNOWN;
    if (cause == CAUSE_LOCK || cause == CAUSE_RLOCK || cause == CAUSE_MUTEX)
        buffer_printf(&finding->object, "0x%" PRIx64,
                      cause == CAUSE_MUTEX ? finding->system.futex : finding->python.lock);
    struct inspection_event inspection = {
        .thread = thread->subject.id,
        .cause = cause,
        .has_timeout = finding->system.has_timeout || finding->python.has_timeout,
        .is_lasting = finding->is_lasting || finding->is_renewed,
        .holder_pid = holder ? thread->process->pid : finding->system.holder_pid,
        .holder_tid = holder ? holder : only_thread(sampler, finding->system.holder_pid),
        .object = {finding->object.data, finding->object.size},
        .variables = {finding->variables.data, finding->variables.size},
    };
    event_put(&sampler->outbox, &(struct event){.type = EVENT_INSPECTION,
                                                .time_ns = sampler->channel->end_ns,
                                                .inspection = inspection});
    sampler->outbox.failed |= finding->object.failed || finding->variables.failed;
}

static void conclude_process(struct sampler *sampler, struct process *process,
                             struct os_wait_tables *tables)
{
    CLEANUP(holders_deinit) struct holders holders = {{0}, {0}};
    bool is_suspended = false;
    vector_for_each (thread, &process->threads) {
        struct finding *finding = finding_of(sampler, *thread);
        if (!finding)
            continue;
        note_renewal((*thread)->subject.os, finding);
        is_suspended |= finding->system.is_suspended;
    }
    if (is_suspended)
        event_put_notice(&sampler->outbox,
                         "process %u is stopped by a signal: `kill -CONT %u` lets it go on",
                         process->pid, process->pid);
    vector_for_each (thread, &process->threads)
        sampler->outbox.failed |= !add_holder(&holders, *thread, finding_of(sampler, *thread));
    vector_for_each (thread, &process->threads) {
        struct finding *finding = finding_of(sampler, *thread);
        if (!finding)
            continue;
        if (tables)
            os_wait_describe(tables, (*thread)->subject.os, &finding->system, &finding->object);
        announce(sampler, *thread, finding, find_holder(&holders, finding));
    }
}

void inspector_conclude(struct sampler *sampler)
{
    AUTO_VECTOR VECTOR(os_pid) pids = {0};
    vector_for_each (process, &sampler->processes)
        sampler->outbox.failed |= !vector_append(&pids, (*process)->pid);
    struct os_wait_tables *tables = os_wait_tables_create(pids.items, pids.count);
    vector_for_each (process, &sampler->processes)
        conclude_process(sampler, *process, tables);
    os_wait_tables_destroy(tables);
    map_for_each (entry, &sampler->findings)
        finding_destroy(map_find_pointer(&sampler->findings, entry->key));
    map_deinit(&sampler->findings);
}
