#include "tests/sim/audit.h"

#include <inttypes.h>
#include <stdio.h>

#include "recorder/linux/link.h"
#include "recorder/sampler/channel.h"
#include "tests/sim/processor.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"

#define MOST_PERIODS_OFF 3
#define MOST_PERIODS_UNSEEN 5
/* The sampler leaves a child alone for this long, in case it is about to call exec. */
#define INFANCY_NS (2 * NS_PER_MS)
/* Under bpf, rounds grow this long once there has been nothing to do for a while. */
#define LONGEST_CALM_ROUND_NS (25 * NS_PER_MS)
#define CALM_AFTER_NS (250 * NS_PER_MS)

struct announced_process {
    const struct program *program;
    bool has_ended;
};

struct announced_thread {
    uint64_t process;
    struct identity *id;
    uint64_t snapshots;
    bool has_ended;
};

static struct {
    const struct observer *observer;
    struct buffer inbox;
    /* By their ids in the events. */
    VECTOR(struct announced_process) processes;
    VECTOR(struct announced_thread) threads;
    uint64_t unclaimed_cpu_ns;
    size_t unreaped_at_end;
} audit;

void audit_begin(const struct observer *observer)
{
    audit.observer = observer;
    world.is_recording = true;
}

void audit_deinit(void)
{
    buffer_deinit(&audit.inbox);
    vector_deinit(&audit.processes);
    vector_deinit(&audit.threads);
    memset(&audit, 0, sizeof(audit));
}

static uint64_t us(uint64_t ns)
{
    return ns / NS_PER_US;
}

/* Under bpf, rounds come seldom whatever the rate. */
static uint64_t round_length(void)
{
    const struct sampler_options *options = &world.scenario->options;
    return MAX_OF(options->period_ns,
                  options->capture == CAPTURE_BPF ? BPF_ROUND_MS * NS_PER_MS : 0);
}

static struct announced_process *find_process(uint64_t id)
{
    if (id >= audit.processes.count || !audit.processes.items[id].program ||
        audit.processes.items[id].has_ended)
        world_fail("an event names process number %" PRIu64 ", which is not announced", id);
    return &audit.processes.items[id];
}

static struct announced_thread *find_thread(uint64_t id)
{
    if (id >= audit.threads.count || !audit.threads.items[id].id ||
        audit.threads.items[id].has_ended)
        world_fail("an event names thread number %" PRIu64 ", which is not announced", id);
    find_process(audit.threads.items[id].process);
    return &audit.threads.items[id];
}

static void take_process(const struct process_event *event)
{
    const char *command = event->command.data;
    const char *space = command ? strchr(command, ' ') : NULL;
    if (!space)
        world_fail("process %u was announced without its command", event->pid);
    const struct program *program = world.programs.items[strtoul(space, NULL, 10)];
    world_trace("EVENT: process %u, %s", event->pid, command);
    if (program->process->is_stranger)
        world_fail("process %u was recorded, which only has the id of one of ours", event->pid);
    if (program->process->pid != event->pid)
        world_fail("process %u was announced with the command of another", event->pid);
    if (!vector_resize(&audit.processes, MAX_OF(audit.processes.count, event->id + 1)))
        abort();
    audit.processes.items[event->id].program = program;
    program->process->is_announced = true;
}

static void take_thread(const struct thread_event *event)
{
    const struct process *process = find_process(event->process)->program->process;
    if (!vector_resize(&audit.threads, MAX_OF(audit.threads.count, event->id + 1)))
        abort();
    world_trace("EVENT: thread %u", event->tid);
    struct announced_thread *thread = &audit.threads.items[event->id];
    thread->process = event->process;
    vector_for_each (id, &world.identities) {
        if ((*id)->tid == event->tid && (*id)->process == process)
            thread->id = *id;
    }
    if (!thread->id)
        world_fail("process %u was given the thread %u of another", process->pid, event->tid);
}

static struct identity *take_time(const char *what, uint64_t thread, uint64_t wall_ns,
                                  uint64_t cpu_ns)
{
    struct identity *id = find_thread(thread)->id;
    world_trace("EVENT: %s of %u, wall %" PRIu64 " us, CPU %" PRIu64 " us", what, id->tid,
                us(wall_ns), us(cpu_ns));
    id->recorded_wall_ns += wall_ns;
    id->recorded_cpu_ns += cpu_ns;
    return id;
}

static void check_stack(const struct snapshot_event *snapshot)
{
    const struct announced_thread *thread = find_thread(snapshot->thread);
    const struct stack_copy *copy = &snapshot->stacks[0];
    os_tid tid = thread->id->tid;
    uint64_t offset = snapshot->registers.values[REGISTER_STACK] - copy->address;
    struct stack_mark mark;
    /* A stack that could not be read shows as cut short, which is true. */
    if (!snapshot->registers.known || offset + sizeof(mark) > copy->memory.size)
        return;
    memcpy(&mark, (const uint8_t *)copy->memory.data + offset, sizeof(mark));
    const struct program *program = find_process(thread->process)->program;
    if (mark.program->process != program->process)
        world_fail("a sample of thread %u holds the stack of another process", tid);
    if (mark.program != program)
        world_fail("a sample of thread %u belongs to program %u, but was put down to program %u",
                   tid, mark.program->number, program->number);
    if (mark.id != thread->id)
        world_fail("a sample of thread %u holds the stack of thread %u", tid, mark.id->tid);
    if (snapshot->registers.values[REGISTER_PC] - mark.step_address >= CODE_PER_STEP)
        world_fail("a sample of thread %u joins registers and a stack from different times", tid);
}

/* The sampler finds these in its next survey of /proc, if at all, and a run ends before that. */
static bool may_be_missed(const struct identity *id)
{
    const struct process *process = id->process;
    while (process && !process->is_elusive)
        process = process->origin;
    return process || world.has_failed_call;
}

static void check_seen(struct identity *id)
{
    const struct scenario *scenario = world.scenario;
    if (id->task)
        task_charge(id->task);
    /* Where only the code tells of a call, a stop reads that too. */
    uint64_t reads_per_stop = 1 + processor_loses_argument;
    uint64_t allowed_ns = MOST_PERIODS_UNSEEN * round_length() + INFANCY_NS +
                          reads_per_stop * scenario->read_us * 8 * NS_PER_US + world.stalled_ns;
    if (scenario->options.capture == CAPTURE_BPF && id->wall_ns > CALM_AFTER_NS)
        allowed_ns += LONGEST_CALM_ROUND_NS - MIN_OF(round_length(), LONGEST_CALM_ROUND_NS);
    if (id->computed_unseen_ns > allowed_ns && !world.has_met_debugger && !may_be_missed(id))
        world_fail("thread %u computed for %" PRIu64 " us without a sample", id->tid,
                   us(id->computed_unseen_ns));
    id->computed_unseen_ns = 0;
}

static void take_snapshot(const struct snapshot_event *snapshot)
{
    struct identity *id =
        take_time("snapshot", snapshot->thread, snapshot->wall_ns, snapshot->cpu_ns);
    check_stack(snapshot);
    check_seen(id);
    if (find_thread(snapshot->thread)->snapshots++ && world.scenario->options.is_once)
        world_fail("thread %u has two samples under --once", id->tid);
}

/* The process may have gone on since the sampler saw it. */
static bool tells_of_a_real_stop(const char *text)
{
    vector_for_each (task, &world.tasks) {
        char words[64];
        snprintf(words, sizeof(words), "process %u is stopped", (*task)->process->pid);
        if ((*task)->process->continue_ns && strstr(text, words))
            return true;
    }
    return false;
}

static void take_notice(const char *text)
{
    world_trace("EVENT: notice: %s", text);
    if (!world.has_met_debugger && !world.has_failed_call && !strstr(text, "still running") &&
        !tells_of_a_real_stop(text) &&
        !(processor_loses_argument && strstr(text, "--capture stop adds")))
        world_fail("a false notice: %s", text);
}

static void take_event(const struct event *event)
{
    switch (event->type) {
    case EVENT_PROCESS:
        take_process(&event->process);
        break;
    case EVENT_PROCESS_END:
        world_trace("EVENT: end of a process, unclaimed CPU %" PRIu64 " us",
                    us(event->process_end.unclaimed_cpu_ns));
        find_process(event->process_end.id)->has_ended = true;
        audit.unclaimed_cpu_ns += event->process_end.unclaimed_cpu_ns;
        break;
    case EVENT_THREAD:
        take_thread(&event->thread);
        break;
    case EVENT_THREAD_END:
        take_time("end", event->thread_end.id, event->thread_end.wall_ns, event->thread_end.cpu_ns);
        find_thread(event->thread_end.id)->has_ended = true;
        break;
    case EVENT_SNAPSHOT:
        take_snapshot(&event->snapshot);
        break;
    case EVENT_STILL:
        take_time("time", event->still.thread, event->still.wall_ns, event->still.cpu_ns);
        break;
    case EVENT_NOTICE:
        take_notice(event->notice.text.data);
        break;
    default:
        break;
    }
}

static void end_recording(void)
{
    vector_for_each (task, &world.tasks) {
        task_charge(*task);
        audit.unreaped_at_end += (*task)->state != TASK_REAPED;
    }
    world.is_recording = false;
}

void audit_receive(void)
{
    struct channel *channel = world.link->memory;
    if (world.writer_is_gone)
        return;
    if (world.is_recording && channel->phase >= PHASE_RECORDED)
        end_recording();
    struct buffer *inbox = &audit.inbox;
    if (!channel_receive(channel, inbox))
        return;
    size_t done = 0;
    struct event event;
    for (size_t size; (size = event_get(inbox->data + done, inbox->size - done, &event));
         done += size) {
        take_event(&event);
        if (audit.observer)
            audit.observer->see(audit.observer->context, &event);
    }
    inbox->size -= done;
    memmove(inbox->data, inbox->data + done, inbox->size);
}

static void check_thread_totals(struct identity *id)
{
    const struct sampler_options *options = &world.scenario->options;
    uint64_t allowed_ns = MOST_PERIODS_OFF * round_length() + world.stalled_ns;
    /* A process that is found in the middle of an exec, and ends there, has no program to name. */
    uint64_t due_ns = id->wall_ns - (id->process->is_announced ? 0 : id->unloaded_ns);
    if (id->recorded_wall_ns > id->wall_ns + allowed_ns ||
        (id->recorded_wall_ns + allowed_ns < due_ns && options->records_idle && !may_be_missed(id)))
        world_fail("thread %u lived for %" PRIu64 " us, but %" PRIu64 " were recorded", id->tid,
                   us(id->wall_ns), us(id->recorded_wall_ns));
    check_seen(id);
}

static void check_cpu_total(uint64_t used_ns, uint64_t missable_ns, uint64_t recorded_ns)
{
    const struct scenario *scenario = world.scenario;
    if (recorded_ns > used_ns + world.lag_at_start_ns)
        world_fail("%" PRIu64 " us of CPU time were recorded, but only %" PRIu64 " used",
                   us(recorded_ns), us(used_ns));
    /*
     * Only a parent is told the exact total, once all have ended. Otherwise each thread's counters
     * lag, and its last moments are missed. A command that is never seen has nothing to carry it.
     */
    bool is_exact =
        scenario->options.command && audit.unreaped_at_end == 0 && world.root->is_announced;
    uint64_t lag_ns = scenario->tick_us * NS_PER_US + 2 * round_length() + world.stalled_ns;
    if (recorded_ns + (is_exact ? 0 : world.tasks.count * lag_ns + missable_ns) < used_ns)
        world_fail("%" PRIu64 " us of CPU time were used, but only %" PRIu64 " recorded",
                   us(used_ns), us(recorded_ns));
}

void audit_check_totals(void)
{
    const struct channel *channel = world.link->memory;
    if (world.writer_is_gone)
        return;
    if (channel->phase == PHASE_FAILED) {
        if (!world.has_met_debugger && !world.has_failed_call && !world.root->is_ending)
            world_fail("the sampler did not start: %s", channel->failure);
        return;
    }
    audit_receive();
    vector_for_each (process, &audit.processes) {
        if (process->program && !process->has_ended)
            world_fail("the end of process %u was not announced", process->program->process->pid);
    }
    if (world.scenario->options.is_once)
        return;
    uint64_t used_ns = 0;
    uint64_t missable_ns = 0;
    uint64_t recorded_ns = audit.unclaimed_cpu_ns;
    vector_for_each (id, &world.identities) {
        if ((*id)->process->is_stranger)
            continue;
        check_thread_totals(*id);
        used_ns += (*id)->cpu_ns;
        missable_ns += may_be_missed(*id) ? (*id)->cpu_ns : 0;
        recorded_ns += (*id)->recorded_cpu_ns;
    }
    check_cpu_total(used_ns, missable_ns, recorded_ns);
}
