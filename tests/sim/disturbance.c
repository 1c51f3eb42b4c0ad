#include "tests/sim/disturbance.h"

#include "recorder/linux/link.h"
#include "recorder/sampler/channel.h"
#include "tests/sim/lifecycle.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"

#define CHILD_LIFE_US 5000U
#define NEW_PROGRAM_LIFE_US 9000U
#define PREEMPTION_NS (1500 * NS_PER_US)
#define SUSPENSION_NS (2000 * NS_PER_US)
#define DEBUGGING_NS (3 * NS_PER_MS)

static void exit_thread(struct task *task)
{
    static const struct step step = {STEP_EXIT, 0, NULL};
    program_force_step(task, &step);
}

static void kill_process(struct task *task)
{
    process_kill(task->process, SIGKILL, NULL);
}

static void call_exec(struct task *task)
{
    static const struct step step = {STEP_EXEC, NEW_PROGRAM_LIFE_US, busy_script};
    program_force_step(task, &step);
}

static void call_fork(struct task *task)
{
    static const struct step step = {STEP_FORK, CHILD_LIFE_US, busy_script};
    program_force_step(task, &step);
}

static void start_thread(struct task *task)
{
    static const struct step step = {STEP_THREAD, 0, busy_script};
    program_force_step(task, &step);
}

static void fall_asleep(struct task *task)
{
    static const struct step step = {STEP_POLL, 1000, NULL};
    program_force_step(task, &step);
}

static void begin_write(struct task *task)
{
    static const struct step step = {STEP_WRITE, 400, NULL};
    program_force_step(task, &step);
}

static void send_handled(struct task *task)
{
    task_send_signal(task, HANDLED_SIGNAL);
}

static void send_ignored(struct task *task)
{
    task_send_signal(task, IGNORED_SIGNAL);
}

static void send_dumping(struct task *task)
{
    task_send_signal(task, DUMPING_SIGNAL);
}

static void suspend(struct task *task)
{
    task_suspend(task, SUSPENSION_NS);
}

static void preempt(struct task *task)
{
    task_preempt(task, PREEMPTION_NS);
}

static void pass_id_on(struct task *task, enum heir heir)
{
    /* Until rec has attached, the id that it was given means whoever has it. */
    const struct channel *channel = world.link->memory;
    task->id->heir = channel->phase == PHASE_STARTING ? HEIR_NONE : heir;
    if (task == task->process->leader)
        kill_process(task);
    else
        exit_thread(task);
}

static void pass_id_to_stranger(struct task *task)
{
    pass_id_on(task, HEIR_STRANGER);
}

static void pass_id_to_child(struct task *task)
{
    pass_id_on(task, HEIR_CHILD);
}

/*
 * As by dup2 in another thread, while the rest of a write runs. A tracer cannot know the file that
 * a call began with, nor close the gap between its last check and the kernel's use of the number.
 */
static void reuse_descriptor(struct task *task)
{
    if (!task->stops_at_calls || task->is_entering_call)
        return;
    task->stream.inode = ++world.last_inode;
    task->call.may_end_early = true;
}

static void detach_debugger(struct process *process)
{
    for_each_thread(task, process)(*task)->has_debugger = false;
}

static void attach_debugger(struct task *task)
{
    task->has_debugger = !task->is_traced;
    world.has_met_debugger = true;
    world_set_timer((struct timer){world.now_ns + DEBUGGING_NS, detach_debugger, task->process});
}

static void fail_call(struct task *task)
{
    (void)task;
    world.fails_next_call = true;
}

static void kill_writer(struct task *task)
{
    (void)task;
    world.writer_is_gone = world.has_wake_signal = true;
}

static void request_end(struct task *task)
{
    (void)task;
    world.link->shared->end_requested = world.has_wake_signal = true;
}

static void do_nothing(struct task *task)
{
    (void)task;
}

const struct disturbance disturbances[] = {
    {"exit", exit_thread, true, 30},
    {"kill", kill_process, true, 30},
    {"exec", call_exec, true, 120},
    {"fork", call_fork, true, 40},
    {"thread", start_thread, true, 40},
    {"sleep", fall_asleep, true, 10},
    {"write", begin_write, true, 110},
    {"wake", program_satisfy_wait, true, 10},
    {"signal", send_handled, true, 10},
    {"ignored-signal", send_ignored, true, 10},
    {"core-dump", send_dumping, true, 20},
    {"suspend", suspend, true, 20},
    {"preempt", preempt, true, 0},
    {"id-to-stranger", pass_id_to_stranger, true, 40},
    {"id-to-child", pass_id_to_child, true, 40},
    {"reuse-descriptor", reuse_descriptor, true, 0},
    {"debugger", attach_debugger, true, 0},
    {"fail", fail_call, false, 0},
    {"kill-writer", kill_writer, false, 0},
    {"end", request_end, false, 0},
    {"stall", do_nothing, false, 2500},
};
const size_t disturbance_count = ARRAY_COUNT(disturbances);

static void disturb(struct plan *plan, const struct disturbance *disturbance, struct task *task,
                    uint32_t stall_us)
{
    if (disturbance->concerns_thread && (!task || !task_is_alive(task) || task->exited_ns))
        return;
    world_trace("DISTURBANCE: %s, thread %u; the sampler stalls for %u us", disturbance->name,
                task ? task->id->tid : 0, stall_us);
    plan->has_acted = true;
    disturbance->apply(task);
    world.is_stalled = true;
    world_pass(stall_us * NS_PER_US);
    world.is_stalled = false;
}

static struct task *nth_task(size_t index)
{
    return index < world.tasks.count ? world.tasks.items[index] : NULL;
}

static void disturb_at_random(struct plan *plan, struct task *subject, bool is_ptrace)
{
    uint64_t *random = &plan->random;
    uint32_t odds = plan->burst_left ? 4 : is_ptrace ? 25 : 150;
    plan->burst_left -= plan->burst_left > 0;
    if (!world.tasks.count || random_below(random, odds))
        return;
    plan->disturbances_left--;
    plan->burst_left = random_below(random, 8);
    const struct disturbance *disturbance =
        &disturbances[random_below(random, (uint32_t)disturbance_count)];
    if (!subject || random_below(random, 2))
        subject = nth_task(random_below(random, (uint32_t)world.tasks.count));
    disturb(plan, disturbance, subject,
            random_below(random, 3) ? random_below(random, disturbance->settle_us + 1) : 0);
}

void plan_before_call(struct plan *plan, struct task *subject, bool is_ptrace)
{
    if (plan->disturbance && plan->calls == plan->call)
        disturb(plan, plan->disturbance, nth_task(plan->thread), plan->stall_us);
    if (plan->disturbances_left)
        disturb_at_random(plan, subject, is_ptrace);
    plan->calls++;
}
