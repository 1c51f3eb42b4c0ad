#include "tests/sim/lifecycle.h"

#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"

#define EXIT_NS (10 * NS_PER_US)
#define EXEC_PHASE_NS (20 * NS_PER_US)
#define HEIR_LIFE_US 6000U
#define IDS_BEFORE_REUSE 10000U

static struct program *program_create(struct process *process)
{
    struct program *program = world_allocate(sizeof(*program));
    unsigned number = (unsigned)world.programs.count;
    *program = (struct program){process, number, .random = number};
    world_append(&world.programs, program);
    return program;
}

static struct task *task_create(struct process *process, os_tid tid, const struct step *script)
{
    struct task *task = world_allocate(sizeof(*task));
    struct identity *id = world_allocate(sizeof(*id));
    world_append(&world.tasks, task);
    world_append(&world.identities, id);
    world.newest_id = tid;
    *id = (struct identity){.tid = tid, .process = process, .task = task};
    task->id = id;
    task->process = process;
    task->state = TASK_BLOCKED;
    task->born_ns = task->charged_ns = world.now_ns;
    task->next = task_return_to_user;
    process->unreaped++;
    program_begin(task, script);
    task_wake(task);
    return task;
}

static void end_process(struct process *process)
{
    /* A thread in exec has ended the others, so none is left to call exit_group. */
    if (process->in_exec)
        world_set_timer((struct timer){world.now_ns + NS_PER_MS, end_process, process});
    else if (world.now_ns >= process->end_ns)
        process_kill(process, 0, NULL);
}

static void live_at_least(struct process *process, uint32_t life_us)
{
    process->end_ns = MAX_OF(process->end_ns, world.now_ns + life_us * NS_PER_US);
    world_set_timer((struct timer){process->end_ns, end_process, process});
}

static struct process *process_create(os_pid pid, struct process *parent, const struct step *script,
                                      uint32_t life_us)
{
    struct process *process = world_allocate(sizeof(*process));
    world_append(&world.processes, process);
    process->pid = pid;
    process->origin = process->parent = parent;
    process->parent_pid = parent ? parent->pid : INIT_PID;
    process->is_stranger = parent && parent->is_stranger;
    process->program = program_create(process);
    process->program->is_loaded = true;
    if (parent)
        process->program->random = parent->program->random;
    process->leader = task_create(process, pid, script);
    process->leader->has_execed = !parent;
    live_at_least(process, life_us);
    return process;
}

void lifecycle_start(os_pid parent_pid)
{
    const struct scenario *scenario = world.scenario;
    world.root = process_create(world.unused_id++, NULL, scenario->script, scenario->life_us);
    world.root->parent_pid = parent_pid;
    for (unsigned i = 0; i < scenario->extra_threads; i++)
        task_clone(world.root->leader, scenario->extra_script);
}

void task_clone(struct task *task, const struct step *script)
{
    if (task->process->unreaped == world.scenario->most_threads)
        return;
    struct task *thread = task_create(task->process, world.unused_id++, script);
    thread->owes_group_stop = thread->looks_for_signals = task->process->is_stopped;
}

void task_fork(struct task *task, const struct step *script, uint32_t life_us)
{
    process_create(world.unused_id++, task->process, script, life_us);
}

static void free_identity(struct identity *id)
{
    id->task = NULL;
    bool is_child = id->heir == HEIR_CHILD && !world.root->is_ending;
    if (id->heir == HEIR_NONE)
        return;
    struct process *heir =
        process_create(id->tid, is_child ? world.root : NULL, busy_script, HEIR_LIFE_US);
    heir->is_stranger = !is_child;
    heir->is_elusive = true;
    /* An id comes again only after many others. */
    world.unused_id += IDS_BEFORE_REUSE;
    world.newest_id = world.unused_id - 1;
}

static void kill_threads(struct process *process, const struct task *spared)
{
    process->is_stopped = false;
    for_each_thread(task, process)
    {
        if (*task != spared)
            task_kill(*task);
    }
}

void process_kill(struct process *process, int signal, const struct task *spared)
{
    if (process->is_ending)
        return;
    process->is_ending = true;
    process->fatal_signal = signal;
    kill_threads(process, spared);
}

static void wake_thread_in_exec(struct process *process)
{
    if (process->in_exec && process->in_exec->state == TASK_BLOCKED)
        task_wake(process->in_exec);
}

bool task_has_ended(const struct task *task)
{
    const struct process *process = task->process;
    return task->state == TASK_ZOMBIE && (task != process->leader || process->unreaped == 1);
}

static void release(struct task *task)
{
    task_wait(task, TASK_REAPED, NEVER, NULL);
    task->is_traced = false;
    task->process->reaped_cpu_ns += task->cpu_ns;
    task->process->unreaped--;
}

void task_reap(struct task *task)
{
    struct process *process = task->process;
    release(task);
    free_identity(task->id);
    wake_thread_in_exec(process);
    uint64_t cpu_ns = process->reaped_cpu_ns + process->children_cpu_ns;
    if (task != process->leader)
        task_report_end(process->leader);
    else if (process->parent)
        process->parent->children_cpu_ns += cpu_ns;
    else if (process->parent_pid == SAMPLER_PID)
        world.reaped_cpu_ns += cpu_ns;
}

void task_report_end(struct task *task)
{
    if (!task_has_ended(task))
        return;
    struct process *process = task->process;
    if (task->is_traced || (task == process->leader && process->parent_pid == SAMPLER_PID))
        world.has_child_signal = true;
    else
        task_reap(task);
}

/* The sampler is a subreaper if it has launched the command. */
static void leave_orphans(struct process *process)
{
    bool has_subreaper = world.scenario->options.command && !process->is_stranger;
    vector_for_each (child, &world.processes) {
        if ((*child)->parent == process) {
            (*child)->parent = NULL;
            (*child)->is_elusive |= !has_subreaper && !(*child)->is_announced;
            (*child)->parent_pid = has_subreaper ? SAMPLER_PID : INIT_PID;
        }
    }
}

static void become_zombie(struct task *task)
{
    struct process *process = task->process;
    task_wait(task, TASK_ZOMBIE, NEVER, NULL);
    bool is_last = true;
    for_each_thread(other, process) is_last &= !task_is_alive(*other);
    if (is_last) {
        process->is_ending = true;
        leave_orphans(process);
    }
    world.has_child_signal |= task->is_traced;
    wake_thread_in_exec(process);
    task_report_end(task);
}

void task_exit(struct task *task)
{
    if (task->process->in_exec == task)
        task->process->in_exec = NULL;
    task->exited_ns = world.now_ns;
    task_work(task, EXIT_NS, become_zombie);
}

static void finish_exec(struct task *task)
{
    struct process *process = task->process;
    process->program->is_loaded = true;
    live_at_least(process, task->step->us);
    program_begin(task, task->step->script);
    if (task->is_traced)
        task_trap(task, KERNEL_EXEC, (int)task->tid_before_exec, task_return_to_user);
    else
        task_return_to_user(task);
}

static void unlock_exec(struct task *task)
{
    task->process->in_exec = NULL;
    task_work(task, EXEC_PHASE_NS, finish_exec);
}

static void replace_memory(struct task *task)
{
    task->process->program = program_create(task->process);
    task->has_execed = true;
    task_work(task, EXEC_PHASE_NS, unlock_exec);
}

/* The first thread is released without a report, even to its tracer. */
static void take_over_first_id(struct task *task)
{
    struct process *process = task->process;
    struct identity *former = task->id;
    release(process->leader);
    task->id = process->leader->id;
    task->id->task = task;
    task->born_ns = process->leader->born_ns;
    process->leader = task;
    free_identity(former);
}

/* Waits until the others are reaped, which for a traced one takes the tracer. */
static void exec_when_alone(struct task *task)
{
    struct process *process = task->process;
    bool is_first = task == process->leader;
    if (task->is_killed) {
        task->took_fatal_signal = true;
        task_exit(task);
    } else if (is_first ? process->unreaped > 1
                        : process->unreaped > 2 || task_is_alive(process->leader)) {
        task_wait(task, TASK_BLOCKED, NEVER, exec_when_alone);
    } else {
        task->tid_before_exec = task->id->tid;
        if (!is_first)
            take_over_first_id(task);
        task_work(task, EXEC_PHASE_NS, replace_memory);
    }
}

void task_exec(struct task *task)
{
    task->process->in_exec = task;
    kill_threads(task->process, task);
    exec_when_alone(task);
}
