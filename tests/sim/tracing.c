#include "tests/sim/tracing.h"

#include <errno.h>
#include <inttypes.h>

#include "tests/sim/disturbance.h"
#include "tests/sim/lifecycle.h"
#include "tests/sim/processor.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"

/* A thread may fall asleep just after the sampler has looked at it. */
#define LONGEST_UNNOTICED_SLEEP_NS (100 * NS_PER_US)
#define LONGEST_HOLD_NS (500 * NS_PER_US)
#define LONGEST_EXEC_NS (10 * NS_PER_MS)
#define WAIT_FOR_CORE_NS (200 * NS_PER_US)

static uint64_t us_in_state(const struct task *task)
{
    return (world_sampler_time() - task->state_since_ns) / NS_PER_US;
}

static void check_hold(const struct task *task)
{
    if (us_in_state(task) * NS_PER_US > LONGEST_HOLD_NS + world.scenario->read_us * 4 * NS_PER_US)
        world_fail("thread %u was held for %" PRIu64 " us", task->id->tid, us_in_state(task));
}

/* False if a signal ended the wait. */
static bool wait_for_exec(const struct process *process, bool yields_to_reports)
{
    uint64_t give_up_ns = world.now_ns + LONGEST_EXEC_NS;
    bool was_woken = false;
    world.is_stalled = true; /* It cannot serve other threads meanwhile. */
    while (process->in_exec && !(yields_to_reports && world.has_child_signal)) {
        if (!world_step(give_up_ns))
            world_fail("deadlock: a seize waits for the exec of process %u, which waits for the "
                       "sampler to reap a thread",
                       process->pid);
        was_woken = true;
    }
    /* Every other time it then waits for a core, and the exec may be over when it gets one. */
    if (was_woken && world.plan->calls % 2)
        world_pass(WAIT_FOR_CORE_NS);
    world.is_stalled = false;
    return !process->in_exec;
}

static int attach(struct task *task)
{
    if (!task_is_alive(task) || task->is_traced || task->has_debugger)
        return EPERM;
    task->is_traced = true;
    if (task->state == TASK_STOPPED)
        task_trap(task, KERNEL_GROUP_STOP, 0, task_return_to_user);
    return 0;
}

static bool take_child_signal(bool yields_to_reports)
{
    bool is_taken = yields_to_reports && world.has_child_signal;
    world.has_child_signal &= !is_taken;
    return is_taken;
}

int tracing_seize(os_tid tid, bool yields_to_reports)
{
    if (processor_loses_argument && world.scenario->options.capture != CAPTURE_STOP)
        world_fail("thread %u was seized, though the user did not ask for stops", tid);
    if (take_child_signal(yields_to_reports))
        return EAGAIN;
    /* The id is looked up before the wait, and may have changed after it. */
    struct task *task = world_find(tid);
    if (!task)
        return ESRCH;
    int cause = wait_for_exec(task->process, yields_to_reports) ? attach(task) : EINTR;
    return take_child_signal(yields_to_reports) ? EINTR : cause;
}

int tracing_interrupt(os_tid tid)
{
    struct task *task = world_find(tid);
    if (!task || !task->is_traced)
        return ESRCH;
    if (task->state == TASK_SLEEPING && us_in_state(task) * NS_PER_US > LONGEST_UNNOTICED_SLEEP_NS)
        world_fail("thread %u was woken after sleeping for %" PRIu64 " us", tid, us_in_state(task));
    task->owes_interrupt = true;
    task_kick(task);
    return 0;
}

struct task *tracing_find_trapped(os_tid tid)
{
    struct task *task = world_find(tid);
    /* The new holder of an id takes no request until its exec has been reported. */
    bool is_unannounced = task && task->trap.event == KERNEL_EXEC && !task->is_trap_reported;
    return task && task->state == TASK_TRAPPED && !is_unannounced ? task : NULL;
}

static void check_signal(const struct task *task, int signal)
{
    int due = task->trap.event == KERNEL_SIGNAL ? task->trap.value : 0;
    if (signal && signal != due)
        world_fail("thread %u was given signal %d, which it had not stopped for", task->id->tid,
                   signal);
    if (signal != due && due != IGNORED_SIGNAL)
        world_fail("signal %d of thread %u was swallowed", due, task->id->tid);
}

int tracing_resume(os_tid tid, int signal, bool detaches)
{
    struct task *task = tracing_find_trapped(tid);
    if (!task)
        return ESRCH;
    check_signal(task, signal);
    check_hold(task);
    task->resume_signal = signal;
    task->stops_at_calls = !detaches;
    if (processor_loses_argument && !detaches)
        world_fail("thread %u was sent back into a call whose first argument is lost", tid);
    task->call.may_end_early |= processor_loses_argument;
    if (detaches) {
        task->is_traced = task->owes_interrupt = false;
        task->owes_group_stop = task->process->is_stopped;
        task->looks_for_signals = true;
    }
    task_wake(task);
    return 0;
}

static bool report_on(struct task *task, struct kernel_report *report_ret)
{
    struct process *process = task->process;
    bool is_child = task == process->leader && process->parent_pid == SAMPLER_PID;
    if (task_has_ended(task)) {
        *report_ret = (struct kernel_report){task->id->tid,
                                             process->fatal_signal ? KERNEL_KILLED : KERNEL_EXITED,
                                             process->fatal_signal};
        if (task != process->leader)
            check_hold(task);
        task_reap(task);
    } else if (task->state == TASK_TRAPPED && !task->is_trap_reported) {
        *report_ret = task->trap;
        task->is_trap_reported = true;
    } else if (is_child && process->job_news.tid && !task->is_traced) {
        *report_ret = process->job_news;
        process->job_news.tid = 0;
    } else {
        return false;
    }
    return true;
}

bool tracing_next_report(struct kernel_report *report_ret)
{
    vector_for_each (task, &world.tasks) {
        if ((*task)->state != TASK_REAPED && report_on(*task, report_ret))
            return true;
    }
    return false;
}
