/*
 * Everything in copy_thread happens while the thread is held, and is the program's whole cost. As a
 * rule that is one system call; the rest waits until the thread runs again.
 */
#include "recorder/sampler/snapshot.h"

#include "formats/base/duration.h"
#include "recorder/sampler/probed.h"
#include "recorder/sampler/roster.h"

/* Of a stack whose extent is unknown: a signal handler's, or a coroutine's. */
#define FOREIGN_STACK_COPY (128U << 10)

/* Unwind rules may read a little above the root frame. */
#define ROOT_MARGIN 64U

/* A stack that stays torn is not changing but unreadable, and the native one is still worth having.
 */
#define MOST_TORN_IN_A_ROW 8U

#define LEAST_SEARCH_INTERVAL_NS (20 * NS_PER_MS)

/* A thread may be held for one part in this many, with this much leeway for a slow sample. */
#define TIME_PER_HOLD 4
#define HOLD_LEEWAY_NS (20 * NS_PER_MS)

bool snapshot_plan_stack(struct sampler *sampler, struct thread *thread, uint64_t stack_pointer,
                         struct os_read *read)
{
    uint64_t root = channel_stack_root(sampler->channel, thread->id);
    uint64_t top = root + ROOT_MARGIN;
    if (os_stack_top_is_exact || root < stack_pointer || root - stack_pointer > OS_MAX_STACK)
        top = os_thread_stack_top(thread->os, stack_pointer) + ROOT_MARGIN;
    read->address = stack_pointer - ARCH_RED_ZONE;
    bool is_own = top > stack_pointer && top - stack_pointer <= OS_MAX_STACK;
    read->size = is_own ? top - read->address : FOREIGN_STACK_COPY;
    return is_own;
}

static void give_room(struct buffer *buffer, struct os_read *read)
{
    buffer_clear(buffer);
    read->into = buffer_room(buffer, read->size);
    if (!read->into)
        read->size = 0;
}

/* The red zone can reach below the stack's first page, and then nothing was read. */
static void retry_without_red_zone(struct process *process, struct os_read *read, size_t wanted)
{
    size_t skipped = ARCH_PAGE_SIZE - read->address % ARCH_PAGE_SIZE;
    if (read->size || skipped > ARCH_RED_ZONE || wanted <= skipped)
        return;
    read->address += skipped;
    read->size = wanted - skipped;
    os_process_read_many(process->os, read, 1);
}

static void begin_view(struct sampler *sampler, struct thread *thread, struct copy *copy)
{
    struct process *process = thread->process;
    struct os_read *first = &copy->stacks[0];
    struct os_read *second = &copy->stacks[1];
    bool is_own = true;
    if (copy->registers) {
        is_own =
            snapshot_plan_stack(sampler, thread, copy->registers->values[REGISTER_STACK], first);
        give_room(&sampler->stack_copies[0], first);
    }
    size_t wanted = first->size;
    memory_view_begin(sampler->view, process->os, &thread->plan, first);
    retry_without_red_zone(process, first, wanted);
    if (is_own && first->size + ROOT_MARGIN + ARCH_RED_ZONE >= wanted)
        return;

    size_t aligned = -first->address % sizeof(uint64_t);
    uint64_t interrupted =
        first->size > aligned
            ? os_interrupted_stack_pointer((uint8_t *)first->into + aligned, first->size - aligned)
            : 0;
    if (interrupted && snapshot_plan_stack(sampler, thread, interrupted, second)) {
        give_room(&sampler->stack_copies[1], second);
        os_process_read_many(process->os, second, 1);
    } else {
        second->size = 0;
    }
}

bool snapshot_check_code(struct sampler *sampler, struct process *process, const struct copy *copy,
                         uint64_t time_ns)
{
    struct code_map *code = &process->code;
    const uint64_t *pc = &copy->registers->values[REGISTER_PC];
    code_map_begin_check(code, time_ns);
    bool is_current = code_map_check(code, sampler->view, pc, sizeof(*pc));
    for (size_t i = 0; i < ARRAY_COUNT(copy->stacks); i++) {
        const struct os_read *stack = &copy->stacks[i];
        size_t aligned = -stack->address % sizeof(uint64_t);
        if (stack->size > aligned)
            is_current &= code_map_check(code, sampler->view, (uint8_t *)stack->into + aligned,
                                         stack->size - aligned);
    }
    if (!code_map_find(code, *pc) && sampler->round_ns >= process->next_search_ns) {
        code->is_doubtful = true;
        process->next_search_ns = sampler->round_ns + LEAST_SEARCH_INTERVAL_NS;
    }
    return is_current;
}

enum outcome snapshot_read_python(struct sampler *sampler, struct thread *thread,
                                  const struct copy *copy)
{
    struct python_stack *python = &sampler->python_stack;
    *python = (struct python_stack){.frames = {python->frames.items, 0, python->frames.capacity}};
    if (!thread->python)
        return COPIED;
    bool is_whole = copy->is_peek ? python_peek_stack(thread->python, sampler->view, python)
                                  : python_read_stack(thread->python, sampler->view, python);
    thread->torn_in_a_row = is_whole ? 0 : thread->torn_in_a_row + 1;
    if (is_whole) {
        thread->process->is_paused |= python->is_paused;
        return COPIED;
    }
    python->frames.count = python->tag_set = 0;
    bool gives_up = !copy->is_peek && thread->torn_in_a_row > MOST_TORN_IN_A_ROW;
    return gives_up && vector_append(&python->frames,
                                     (struct python_frame){.function = PYTHON_FRAME_GAP})
               ? COPIED
               : TORN;
}

static enum outcome copy_thread(struct sampler *sampler, struct thread *thread, struct copy *copy)
{
    struct process *process = thread->process;
    begin_view(sampler, thread, copy);
    if (!witness_holds(&process->image.witness, sampler->view)) {
        process->has_replaced_image = true;
        return UNUSABLE;
    }
    /* The thread cannot move, so the mappings as they are now are those of its stack. */
    if (copy->registers &&
        (!snapshot_check_code(sampler, process, copy, UINT64_MAX) ||
         (process->code.is_doubtful &&
          !code_map_find(&process->code, copy->registers->values[REGISTER_PC])))) {
        roster_refresh_code(sampler, process);
    }
    return snapshot_read_python(sampler, thread, copy);
}

void snapshot_send(struct sampler *sampler, struct thread *thread, const struct copy *copy,
                   uint64_t wall_ns, uint64_t cpu_claim_ns)
{
    const struct python_stack *python = &sampler->python_stack;
    uint64_t time_ns = thread->told_until_ns;
    uint64_t cpu_ns = thread_take_cpu(sampler, thread);
    bool is_running = cpu_claim_ns != 0;
    /* A stop may arrive after the thread has been taken asleep. */
    if (sampler->options->is_once && thread->is_sampled)
        return;
    thread->is_sampled = true;
    thread->is_out_of_sight = false;
    thread->unsent_samples = thread->unsampled_looks = 0;
    if (thread->process->is_paused)
        return;
    if (!is_running && !sampler->options->records_idle) {
        event_put(&sampler->outbox, &(struct event){.type = EVENT_STILL,
                                                    .time_ns = time_ns,
                                                    .still = {thread->id, 0, cpu_ns, false}});
        return;
    }
    /* One snapshot has no time before it, so it stands for a period. */
    if (sampler->options->is_once) {
        wall_ns = sampler->options->period_ns;
        cpu_ns = is_running ? wall_ns : 0;
    }
    struct event event = {
        .type = EVENT_SNAPSHOT,
        .time_ns = time_ns,
        .snapshot =
            {
                .thread = thread->id,
                .wall_ns = wall_ns,
                .cpu_ns = cpu_ns,
                .cpu_claim_ns = cpu_claim_ns,
                .state =
                    (is_running ? SAMPLE_RUNNING : 0) | (python->holds_gil ? SAMPLE_HOLDS_GIL : 0),
                .tag_set = python->tag_set,
                .kernel_frames = copy->kernel_frames,
                .python_frames = {python->frames.items,
                                  python->frames.count * sizeof(*python->frames.items)},
            },
    };
    if (copy->registers)
        event.snapshot.registers = *copy->registers;
    for (size_t i = 0; i < ARRAY_COUNT(copy->stacks); i++)
        event.snapshot.stacks[i] = (struct stack_copy){
            copy->stacks[i].address, {copy->stacks[i].into, copy->stacks[i].size}};
    event_put(&sampler->outbox, &event);
}

/* Of a copy that was made at this time. */
static void send_copy(struct sampler *sampler, struct thread *thread, const struct copy *copy,
                      bool is_running, uint64_t time_ns)
{
    if (!is_running && thread->orders) {
        snapshot_send(sampler, thread, copy, probed_take_sleep(sampler, thread, time_ns), 0);
        return;
    }
    uint64_t wall_ns = thread_take_wall(thread, time_ns);
    uint64_t queued_ns = thread->queued_ns - thread->told_queued_ns;
    thread->told_queued_ns = thread->queued_ns;
    if (!is_running) {
        snapshot_send(sampler, thread, copy, wall_ns, 0);
        return;
    }
    /* The kernel reports a wait for a core when it ends, so it can exceed this snapshot's time. */
    uint64_t least_ns = MIN_OF(wall_ns, sampler->options->period_ns) / 8 + 1;
    uint64_t claim_ns = MAX_OF(wall_ns - MIN_OF(wall_ns, queued_ns), least_ns);
    snapshot_send(sampler, thread, copy, wall_ns,
                  thread->orders ? sampler->probe_period_ns * MAX_OF(thread->unsent_samples, 1)
                                 : claim_ns);
}

static void count_hold(struct sampler *sampler, struct thread *thread, uint64_t since_ns,
                       uint64_t now_ns)
{
    uint64_t held_ns = now_ns - since_ns;
    sampler->counters.stops++;
    sampler->counters.held_ns += held_ns;
    sampler->counters.longest_hold_ns = MAX_OF(sampler->counters.longest_hold_ns, held_ns);
    thread->next_stop_ns =
        MAX_OF(thread->next_stop_ns, since_ns - HOLD_LEEWAY_NS) + held_ns * TIME_PER_HOLD;
}

void snapshot_stopped(struct sampler *sampler, const struct os_stop *stop)
{
    struct thread *thread = stop->owner;
    struct copy copy = {.registers = sampler->options->records_native ? &stop->registers : NULL};
    enum outcome outcome = thread->id ? copy_thread(sampler, thread, &copy) : UNUSABLE;
    uint64_t now_ns = os_now_ns();
    os_thread_release(thread->os);

    count_hold(sampler, thread, stop->held_since_ns, now_ns);
    memory_view_end(sampler->view, &thread->plan);
    sampler->counters.torn += outcome == TORN;
    if (outcome == COPIED)
        send_copy(sampler, thread, &copy, !stop->is_waiting, now_ns);
}

bool snapshot_sleeping(struct sampler *sampler, struct thread *thread,
                       const struct registers *registers)
{
    struct copy copy = {.registers = sampler->options->records_native ? registers : NULL};
    enum outcome outcome =
        sampler->options->records_idle ? copy_thread(sampler, thread, &copy) : COPIED;
    bool is_true = outcome == COPIED && os_thread_slept_on(thread->os);
    if (sampler->options->records_idle)
        memory_view_end(sampler->view, &thread->plan);
    if (is_true)
        send_copy(sampler, thread, &copy, false, os_now_ns());
    return is_true;
}

void snapshot_running(struct sampler *sampler, struct thread *thread)
{
    struct copy copy = {.is_peek = true};
    enum outcome outcome = copy_thread(sampler, thread, &copy);
    memory_view_end(sampler->view, &thread->plan);
    sampler->counters.torn += outcome == TORN;
    if (outcome == COPIED)
        send_copy(sampler, thread, &copy, true, os_now_ns());
}
