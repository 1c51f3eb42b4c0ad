/* After get_signal in Linux. Every signal is aimed at one thread. */
#include "tests/sim/signals.h"

#include "tests/sim/lifecycle.h"
#include "tests/sim/processor.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"

#define CORE_DUMP_NS (2500 * NS_PER_US)

void task_send_signal(struct task *task, int signal)
{
    bool is_ignored = signal == IGNORED_SIGNAL || signal == SIGCONT;
    if (!task_is_alive(task) || task->exited_ns || task->process->is_ending ||
        (is_ignored && !task->is_traced))
        return;
    task->pending |= SIGNAL_BIT(signal);
    task_kick(task);
}

void task_kill(struct task *task)
{
    task->is_killed = true;
    if (task->state >= TASK_BLOCKED && task_is_alive(task))
        task_wake(task);
    task_kick(task);
}

static void tell_parent(struct process *process, enum kernel_event event, int signal)
{
    if (process->parent_pid != SAMPLER_PID)
        return;
    process->job_news = (struct kernel_report){process->pid, event, signal};
    world.has_child_signal = true;
}

static void continue_process(struct process *process)
{
    if (process->is_ending || world.now_ns < process->continue_ns)
        return;
    if (process->is_stopped)
        tell_parent(process, KERNEL_CONTINUED, SIGCONT);
    process->is_stopped = false;
    for_each_thread(item, process)
    {
        struct task *task = *item;
        task->pending &= ~SIGNAL_BIT(SIGSTOP);
        task->owes_group_stop = false;
        if (task->state == TASK_STOPPED)
            task_wake(task);
        if (task->is_traced) {
            task->owes_interrupt = true;
            task_kick(task);
        }
    }
}

void task_suspend(struct task *task, uint64_t duration_ns)
{
    task->process->continue_ns = world.now_ns + duration_ns;
    world_set_timer((struct timer){task->process->continue_ns, continue_process, task->process});
    /* The program can expect no better of a stop that is called off before it is taken. */
    task->call.may_end_early = true;
    task_send_signal(task, SIGSTOP);
}

static void stop_process(struct process *process)
{
    if (process->is_stopped || process->in_exec || world.now_ns >= process->continue_ns)
        return;
    process->is_stopped = true;
    tell_parent(process, KERNEL_SUSPENDED, SIGSTOP);
    for_each_thread(task, process)
    {
        (*task)->owes_group_stop = (*task)->call.may_end_early = true;
        task_kick(*task);
    }
}

void task_trap(struct task *task, enum kernel_event event, int value, task_action *next)
{
    task->resume_signal = 0;
    if (task->is_killed) {
        next(task);
        return;
    }
    task->owes_interrupt = false;
    task->trap = (struct kernel_report){task->id->tid, event, value};
    task->is_trap_reported = false;
    world.has_child_signal = true;
    task_wait(task, TASK_TRAPPED, NEVER, next);
}

/* It takes no time, and returns through sigreturn. */
static void run_handler(struct task *task)
{
    processor_run_handler(task);
    task->call.may_end_early = true;
}

static void finish_core_dump(struct task *task)
{
    if (task->looks_for_signals && !task->is_killed)
        world_fail("the core dump of thread %u was cut short", task->id->tid);
    task_exit(task);
}

static void dump_core(struct task *task)
{
    process_kill(task->process, DUMPING_SIGNAL, task);
    task->took_fatal_signal = true;
    task->looks_for_signals = false;
    task_work(task, CORE_DUMP_NS, finish_core_dump);
}

static void take_signal(struct task *task)
{
    int signal = task->is_killed ? 0 : task->resume_signal;
    if (signal == DUMPING_SIGNAL) {
        dump_core(task);
        return;
    }
    if (signal == HANDLED_SIGNAL)
        run_handler(task);
    else if (signal == SIGSTOP)
        stop_process(task->process);
    task_return_to_user(task);
}

static void dequeue_signal(struct task *task)
{
    int signal = __builtin_ctzll(task->pending) + 1;
    task->pending &= ~SIGNAL_BIT(signal);
    task->resume_signal = signal;
    if (task->is_traced)
        task_trap(task, KERNEL_SIGNAL, signal, take_signal);
    else
        take_signal(task);
}

void task_return_to_user(struct task *task)
{
    if (task->looks_for_signals)
        processor_before_signals(task);
    if (!task->looks_for_signals) {
        program_resume(task);
    } else if (task->is_killed) {
        task->took_fatal_signal = true;
        task_exit(task);
    } else if (task->owes_group_stop && !task->is_traced) {
        task->owes_group_stop = false;
        task_wait(task, TASK_STOPPED, NEVER, task_return_to_user);
    } else if (task->owes_group_stop || task->owes_interrupt) {
        task->owes_group_stop = false;
        task_trap(task, task->process->is_stopped ? KERNEL_GROUP_STOP : KERNEL_INTERRUPTED, 0,
                  task_return_to_user);
    } else if (task->pending) {
        dequeue_signal(task);
    } else {
        task->looks_for_signals = false;
        processor_after_signals(task);
        program_resume(task);
    }
}
