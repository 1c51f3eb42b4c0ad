/*
 * A probe's sample is a copy of some memory, made a few milliseconds ago. It is read exactly as a
 * stopped thread is. If the reading wants anything that is not in the copy, that may have changed
 * since, so the sample is dropped; and the probe is told to copy that too from then on.
 */
#include "recorder/sampler/probed.h"

#include "formats/base/cursor.h"
#include "formats/base/duration.h"
#include "formats/base/hash.h"
#include "recorder/sampler/roster.h"
#include "recorder/sampler/snapshot.h"

#define MOST_MISSED_IN_A_ROW 4U
#define SETTLED_LIBRARY_NS (2 * NS_PER_S)

/* A timer keeps its first period until the sampler has answered, so that cannot be much shorter. */
#define LEAST_FIRST_PERIOD_NS (200 * NS_PER_US)

/* Chance explains no more than this. Each sleeping snapshot settles one part in so many. */
#define MOST_WALL_BALANCE_NS ((int64_t)(200 * NS_PER_MS))
#define WALL_BALANCE_PARTS 8

static void write_orders(struct sampler *sampler, struct thread *thread)
{
    struct probe_orders *orders = thread->orders;
    orders->thread_id = thread->id;
    orders->tid = thread->tid;
    orders->copies_stack = sampler->options->records_native;
    memcpy(orders->ranges, thread->process->probe_ranges, sizeof(orders->ranges));
    if (thread->python)
        python_describe(thread->python, &orders->python);
    else
        orders->python.interpreters = 0;
    thread->has_old_orders = false;
}

/*
 * A first sample after a whole period would never see how threads begin. One that is found running
 * is sampled at once, as a stop would have; a sleeper, at a random point of its next period.
 */
static void start_timer(struct sampler *sampler, struct thread *thread, bool is_running)
{
    uint64_t period_ns = sampler->probe_period_ns;
    uint64_t first_ns = is_running ? 0 : hash_mix(thread->id, sampler->round_ns) % period_ns;
    first_ns = MIN_OF(MAX_OF(first_ns, LEAST_FIRST_PERIOD_NS), period_ns);
    thread->orders = os_probe_watch(sampler->probe, thread->tid, first_ns);
    if (!thread->orders)
        return;
    thread->has_old_orders = true;
    thread->orders->is_urgent = true;
    /* Rounds can be further apart than samples, and no sample speaks for what it did until now. */
    if (is_running && sampler->round_ns > thread->told_until_ns + 2 * period_ns)
        thread_send_unsampled(sampler, thread, sampler->round_ns - period_ns, period_ns);
}

bool probed_watch(struct sampler *sampler, struct thread *thread, bool is_running)
{
    if (sampler->probe && !thread->orders)
        start_timer(sampler, thread, is_running);
    if (thread->orders && thread->has_old_orders)
        write_orders(sampler, thread);
    return thread->orders != NULL;
}

void probed_unwatch(struct sampler *sampler, struct thread *thread)
{
    if (thread->orders)
        os_probe_unwatch(sampler->probe, TAKE(thread->orders));
}

static void learn_range(struct process *process, struct memory_range wanted)
{
    for (size_t i = 0; i < PROBE_MAX_RANGES; i++) {
        const struct memory_range *known = &process->probe_ranges[i];
        if (wanted.address >= known->address &&
            wanted.address + wanted.size <= known->address + known->size)
            return;
    }
    if (wanted.size <= ARCH_PAGE_SIZE)
        process->probe_ranges[process->probe_ranges_learnt++ % PROBE_MAX_RANGES] = wanted;
}

/* Returns whether there were any. */
static bool learn_misses(struct sampler *sampler, struct thread *thread)
{
    size_t count;
    const struct memory_range *misses = memory_view_take_misses(sampler->view, &count);
    /* A long list comes from a thread state that the probe did not know of, which it now will. */
    for (size_t i = 0; count <= PROBE_MAX_RANGES / 2 && i < count; i++)
        learn_range(thread->process, misses[i]);
    thread->has_old_orders |= count != 0;
    return count != 0;
}

/* False unless the copy reaches the root of the thread's own stack. */
static bool check_stack(struct sampler *sampler, struct thread *thread, const struct copy *copy)
{
    struct os_read wanted;
    uint64_t stack_pointer = copy->registers->values[REGISTER_STACK];
    bool is_own = snapshot_plan_stack(sampler, thread, stack_pointer, &wanted);
    uint64_t top = wanted.address + wanted.size;
    if (is_own && thread->orders->stack_top != top) {
        thread->orders->stack_top = top;
        thread->orders->thread_pointer = os_thread_stack_top(thread->os, stack_pointer);
    }
    return is_own && copy->stacks[0].address + copy->stacks[0].size >= top;
}

static enum outcome replay(struct sampler *sampler, struct thread *thread, const struct copy *copy,
                           uint64_t time_ns)
{
    /* A program that is there now, and was before the sample, was there for it. */
    struct process *process = thread->process;
    process->has_replaced_image = !witness_holds(&process->image.witness, sampler->view);
    learn_misses(sampler, thread);
    if (process->has_replaced_image)
        return UNUSABLE;

    /* Likewise a library that has stayed for long, unless this program is known to swap them. */
    if (copy->registers) {
        bool is_current = snapshot_check_code(sampler, process, copy, time_ns);
        bool may_swap = process->code.has_unloaded ||
                        time_ns < process->code.newest_checked_ns + SETTLED_LIBRARY_NS;
        bool is_late = learn_misses(sampler, thread) && may_swap;
        process->code.is_doubtful |= !is_current;
        if (!is_current || is_late)
            return UNUSABLE;
    }
    enum outcome outcome = snapshot_read_python(sampler, thread, copy);
    return learn_misses(sampler, thread) ? UNUSABLE : outcome;
}

/*
 * A sample stands for its period on a core and the wait for that core, and a sleeping snapshot for
 * one round. Giving each the time since the one before would favour whatever follows work. Their
 * sum is right only on average, so the difference is kept and evened out slowly.
 */
static uint64_t charge_balance(struct thread *thread, int64_t wall_ns)
{
    if (thread->process->is_paused)
        return 0;
    wall_ns = MAX_OF(MIN_OF(wall_ns, thread->wall_balance_ns + MOST_WALL_BALANCE_NS), 0);
    thread->wall_balance_ns -= wall_ns;
    return (uint64_t)wall_ns;
}

uint64_t probed_take_sleep(struct sampler *sampler, struct thread *thread, uint64_t time_ns)
{
    thread->wall_balance_ns += (int64_t)thread_take_wall(thread, time_ns);
    int64_t round_ns = (int64_t)(sampler->round_ns - sampler->last_round_ns);
    int64_t surplus_ns = thread->wall_balance_ns - round_ns;
    return charge_balance(thread, round_ns + surplus_ns / WALL_BALANCE_PARTS);
}

static uint64_t take_run(struct sampler *sampler, struct thread *thread, uint64_t time_ns)
{
    if (thread->asleep_since_ns)
        thread_send_still(sampler, thread,
                          sampler->round_ns < time_ns ? sampler->round_ns : sampler->last_round_ns);
    thread->asleep_since_ns = thread->next_look_ns = 0;

    thread->wall_balance_ns += (int64_t)thread_take_wall(thread, time_ns);
    int64_t on_core_ns = (int64_t)(sampler->probe_period_ns * thread->unsent_samples);
    int64_t surplus_ns = MAX_OF(thread->wall_balance_ns - on_core_ns, 0);
    int64_t queued_ns = MIN_OF((int64_t)(thread->queued_ns - thread->told_queued_ns), surplus_ns);
    thread->told_queued_ns += (uint64_t)queued_ns;
    /* One that is not once found asleep in so long was kept from its core in some other way. */
    bool is_held_back = surplus_ns - queued_ns > MOST_WALL_BALANCE_NS;
    return charge_balance(thread, on_core_ns + queued_ns + (is_held_back ? on_core_ns : 0));
}

static enum outcome read_sample(struct sampler *sampler, struct thread *thread,
                                const struct probe_sample *sample, size_t size)
{
    struct registers registers = {.known = REGISTERS_ALL};
    memcpy(registers.values, sample->registers, sizeof(registers.values));
    struct copy copy = {.registers = sampler->options->records_native ? &registers : NULL};
    struct cursor data = cursor_over(sample + 1, size - sizeof(*sample));
    copy.kernel_frames =
        (struct bytes){cursor_bytes(&data, sample->kernel_size), sample->kernel_size};
    copy.stacks[0] = (struct os_read){
        sample->stack_address, (void *)cursor_bytes(&data, sample->stack_size), sample->stack_size};
    if ((copy.registers && !check_stack(sampler, thread, &copy)) || sample->is_too_deep ||
        data.failed)
        return UNUSABLE;

    memory_view_begin_replay(sampler->view, thread->process->os, &copy.stacks[0],
                             data.data + data.offset, cursor_left(&data));
    enum outcome outcome = replay(sampler, thread, &copy, sample->time_ns);
    memory_view_end(sampler->view, NULL);
    if (outcome == COPIED) {
        uint64_t wall_ns = take_run(sampler, thread, sample->time_ns);
        snapshot_send(sampler, thread, &copy, wall_ns, sampler->probe_period_ns);
    }
    return outcome;
}

/* The sample's thread, unless the sample is outdated or a repeat of the first. */
static struct thread *accept_sample(struct sampler *sampler, const struct probe_sample *sample)
{
    struct thread *thread = map_find_pointer(&sampler->thread_by_tid, sample->tid);
    if (!thread || !thread->orders || !thread->id || thread->id != sample->thread_id ||
        sample->time_ns < thread->steady_since_ns)
        return NULL;
    if (thread->orders->is_urgent) {
        thread->orders->is_urgent = false;
        os_probe_steady(sampler->probe, thread->orders);
        thread->steady_since_ns = os_now_ns();
    }
    return thread;
}

static void take_sample(void *context, const struct probe_sample *sample, size_t size)
{
    struct sampler *sampler = context;
    struct thread *thread = accept_sample(sampler, sample);
    if (!thread || thread->process->has_replaced_image)
        return;
    thread->unsent_samples++;
    enum outcome outcome = read_sample(sampler, thread, sample, size);
    sampler->counters.torn += outcome == TORN;
    /* A sample that was copied before the last miss was learnt from is no new evidence. */
    if (outcome != UNUSABLE) {
        thread->missed_in_a_row = 0;
    } else if (sample->time_ns > thread->last_miss_ns) {
        sampler->last_stir_ns = sampler->round_ns;
        thread->missed_in_a_row++;
        thread->last_miss_ns = os_now_ns();
    }
    if (thread->has_old_orders)
        write_orders(sampler, thread);

    /* Right after exec the stack seems too deep, because it is elsewhere. */
    bool is_hopeless = thread->missed_in_a_row > (sample->is_too_deep ? 1 : MOST_MISSED_IN_A_ROW);
    if (is_hopeless && !thread->wants_stop)
        thread->wants_stop = vector_append(&sampler->to_stop, thread->tid);
    else
        sampler->counters.unusable += outcome == UNUSABLE;
}

void probed_drain(struct sampler *sampler)
{
    if (sampler->probe)
        os_probe_drain(sampler->probe, take_sample, sampler);
}

static void discard_sample(void *context, const struct probe_sample *sample, size_t size)
{
    struct sampler *sampler = context;
    (void)size;
    sampler->counters.lost += accept_sample(sampler, sample) != NULL;
}

void probed_discard(struct sampler *sampler)
{
    if (sampler->probe)
        os_probe_drain(sampler->probe, discard_sample, sampler);
}
