#include "tests/sim/scheduler.h"

#include "tests/sim/probe.h"

#define WAKING_NS (3 * NS_PER_US)
#define INTERRUPT_NS (2 * NS_PER_US)

static void set_due(struct task *task, uint64_t due_ns)
{
    task->due_ns = due_ns;
    world.nothing_due_before_ns = MIN_OF(world.nothing_due_before_ns, due_ns);
}

void task_charge(struct task *task)
{
    uint64_t passed_ns = world.now_ns - task->charged_ns;
    uint64_t used_ns = task->state == TASK_RUNNING ? passed_ns : 0;
    task->charged_ns = world.now_ns;
    task->cpu_ns += used_ns;
    task->queued_ns += task->state == TASK_QUEUED ? passed_ns : 0;
    if (task->timer)
        probe_tick(task);
    if (!world.is_recording || !task_is_alive(task))
        return;
    task->id->wall_ns += passed_ns;
    task->id->unloaded_ns += task->process->program->is_loaded ? 0 : passed_ns;
    task->id->cpu_ns += used_ns;
    task->id->computed_unseen_ns += task->is_in_user_code ? used_ns : 0;
}

static void set_state(struct task *task, enum task_state state)
{
    static const char *const names[] = {"runs",       "is queued",  "sleeps",      "is blocked",
                                        "is stopped", "is trapped", "is a zombie", "is reaped"};
    world_trace("    thread %u %s", task->id->tid, names[state]);
    task_charge(task);
    task->state = state;
    task->state_since_ns = world_sampler_time();
    task->settled_cpu_ns = task->cpu_ns;
}

void task_work(struct task *task, uint64_t work_ns, task_action *next)
{
    task->next = next;
    set_due(task, world.now_ns + work_ns);
}

void task_wait(struct task *task, enum task_state state, uint64_t deadline_ns, task_action *next)
{
    set_state(task, state);
    task->next = next;
    set_due(task, deadline_ns);
}

void task_wake(struct task *task)
{
    task->work_left_ns = 0;
    task_wait(task, TASK_QUEUED, world.now_ns + WAKING_NS, task->next);
}

void task_preempt(struct task *task, uint64_t wait_ns)
{
    if (task->state == TASK_QUEUED) {
        task->due_ns += wait_ns;
    } else if (task->state == TASK_RUNNING) {
        task->work_left_ns = task->due_ns - world.now_ns;
        task_wait(task, TASK_QUEUED, world.now_ns + wait_ns, task->next);
    }
}

void task_kick(struct task *task)
{
    task->looks_for_signals = true;
    if (task->state == TASK_SLEEPING)
        task_wake(task);
    else if (task->state == TASK_RUNNING && task->is_in_user_code)
        set_due(task, MIN_OF(task->due_ns, world.now_ns + INTERRUPT_NS));
    else if (task->state == TASK_QUEUED && task->is_in_user_code)
        task->work_left_ns = 0;
}

void task_take_turn(struct task *task)
{
    if (task->state == TASK_RUNNING) {
        task_charge(task);
        task->next(task);
    } else if (task->state == TASK_QUEUED) {
        set_state(task, TASK_RUNNING);
        task->dispatches++;
        task->dispatched_ns = world.now_ns;
        task->settled_queued_ns = task->queued_ns;
        task_work(task, task->work_left_ns, task->next);
    } else {
        task_wake(task);
    }
}

uint64_t task_shown_cpu(const struct task *task)
{
    if (task->state != TASK_RUNNING)
        return task->settled_cpu_ns;
    uint64_t tick_ns = world.now_ns - world.now_ns % (world.scenario->tick_us * NS_PER_US);
    return task->settled_cpu_ns + tick_ns - MIN_OF(tick_ns, task->dispatched_ns);
}

uint64_t process_shown_cpu(const struct process *process)
{
    uint64_t cpu_ns = process->reaped_cpu_ns;
    for_each_thread(task, process) cpu_ns += task_shown_cpu(*task);
    return cpu_ns;
}

uint64_t task_delay(struct task *task)
{
    task_charge(task);
    return task->queued_ns + world.stalled_ns;
}
