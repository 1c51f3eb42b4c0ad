/*
 * The capture `bpf`. A probe's sample is a copy of some memory, made a few milliseconds ago. It is
 * read exactly as a stopped thread is. If the reading wants anything that is not in the copy, that
 * may have changed since, so the sample is dropped; and the probe is told to copy that too.
 */
#include "formats/base/cursor.h"
#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "recorder/capture/copy.h"
#include "recorder/capture/stop.h"

#define MOST_MISSED_IN_A_ROW 4U
#define SETTLED_LIBRARY_NS (2 * NS_PER_S)

static struct error *start(struct capturer *capture, uint64_t timer_period_ns)
{
    return os_probe_create(capture->tracker, timer_period_ns, &capture->probe);
}

static void write_orders(struct subject *subject, struct probe_orders *orders)
{
    memcpy(orders->ranges, subject->program->probe_ranges, sizeof(orders->ranges));
    if (subject->python)
        python_describe(subject->python, &orders->python);
    else
        orders->python.interpreters = 0;
    subject->has_old_orders = false;
}

static void unwatch(struct capturer *capture, struct subject *subject)
{
    if (!subject->orders)
        return;
    os_probe_unwatch(capture->probe, TAKE(subject->orders));
    map_remove(&capture->watched, subject->id);
}

static bool watch(struct capturer *capture, struct subject *subject, uint64_t first_tick_ns)
{
    if (!subject->orders) {
        struct probe_orders orders = {.thread_id = subject->id,
                                      .copies_stack = capture->records_native};
        write_orders(subject, &orders);
        subject->orders = os_probe_watch(capture->probe, subject->tid, first_tick_ns, &orders);
        /* A timer is opened by id, which may just have been reused. */
        if (subject->orders && (!os_thread_keeps_id(subject->os) ||
                                !map_put(&capture->watched, subject->id, (uintptr_t)subject)))
            unwatch(capture, subject);
    } else if (subject->has_old_orders) {
        write_orders(subject, subject->orders);
    }
    return subject->orders != NULL;
}

static void learn_range(struct program *program, struct memory_range wanted)
{
    for (size_t i = 0; i < PROBE_MAX_RANGES; i++) {
        const struct memory_range *known = &program->probe_ranges[i];
        if (wanted.address >= known->address &&
            wanted.address + wanted.size <= known->address + known->size)
            return;
    }
    if (wanted.size <= ARCH_PAGE_SIZE)
        program->probe_ranges[program->probe_ranges_learnt++ % PROBE_MAX_RANGES] = wanted;
}

/* Returns whether there were any. */
static bool learn_misses(struct capturer *capture, struct subject *subject)
{
    size_t count;
    const struct memory_range *misses = memory_view_take_misses(capture->view, &count);
    /* A long list comes from a thread state that the probe did not know of, which it now will. */
    for (size_t i = 0; count <= PROBE_MAX_RANGES / 2 && i < count; i++)
        learn_range(subject->program, misses[i]);
    subject->has_old_orders |= count != 0;
    return count != 0;
}

/* False unless the copy reaches the root of the thread's own stack. */
static bool check_stack(struct subject *subject, const struct probe_sample *sample)
{
    struct os_read wanted;
    uint64_t stack_pointer = sample->registers[REGISTER_STACK];
    bool is_own = copy_plan_stack(subject, stack_pointer, &wanted);
    uint64_t top = wanted.address + wanted.size;
    if (is_own && subject->orders->stack_top != top) {
        subject->orders->stack_top = top;
        subject->orders->thread_pointer = os_thread_stack_top(subject->os, stack_pointer);
    }
    return is_own && sample->stack_address + sample->stack_size >= top;
}

/* CPython never unloads one. */
static bool is_extension_module(const struct os_mapping *mapping)
{
    const char *name = text_base_name(mapping->path);
    return strstr(name, ".cpython-") || strstr(name, ".abi3.so");
}

/*
 * A library whose header was not in the copy was checked as it is now. It may have been swapped out
 * and back meanwhile, unless it has stayed for long in a program that is not known to unload any.
 */
static bool trust_late_checks(struct capturer *capture, const struct snapshot *snapshot)
{
    struct program *program = snapshot->subject->program;
    size_t count;
    const struct memory_range *misses = memory_view_take_misses(capture->view, &count);
    bool is_trusted = true;
    for (size_t i = 0; i < count; i++) {
        vector_for_each (range, &program->code.ranges) {
            if (range->witness.address != misses[i].address || is_extension_module(&range->mapping))
                continue;
            is_trusted &= !program->code.has_unloaded &&
                          snapshot->time_ns >= range->seen_ns + SETTLED_LIBRARY_NS;
            learn_range(program, misses[i]);
            snapshot->subject->has_old_orders = true;
        }
    }
    return is_trusted;
}

static enum outcome replay(struct capturer *capture, struct snapshot *snapshot)
{
    /* A program that is there now, and was before the sample, was there for it. */
    struct subject *subject = snapshot->subject;
    bool is_same = witness_holds(&subject->program->image.witness, capture->view);
    learn_misses(capture, subject);
    if (!is_same)
        return MISMATCH;

    if (capture->records_native) {
        bool is_current = copy_check_code(capture, snapshot, snapshot->time_ns);
        subject->program->code.is_doubtful |= !is_current;
        if (!trust_late_checks(capture, snapshot) || !is_current)
            return INCOMPLETE;
    }
    copy_python(capture, snapshot, false);
    return learn_misses(capture, subject) ? INCOMPLETE : snapshot->outcome;
}

static enum outcome read_sample(struct capturer *capture, struct snapshot *snapshot,
                                const struct probe_sample *sample, size_t size)
{
    struct snapshot_event *event = &snapshot->event;
    struct cursor data = cursor_over(sample + 1, size - sizeof(*sample));
    event->kernel_frames =
        (struct bytes){cursor_bytes(&data, sample->kernel_size), sample->kernel_size};
    struct os_read stack = {sample->stack_address, (void *)cursor_bytes(&data, sample->stack_size),
                            sample->stack_size};
    if ((capture->records_native && !check_stack(snapshot->subject, sample)) ||
        sample->is_too_deep || data.failed)
        return INCOMPLETE;
    if (capture->records_native) {
        memcpy(event->registers.values, sample->registers, sizeof(sample->registers));
        event->registers.known = REGISTERS_ALL;
        event->stacks[0] = (struct stack_copy){stack.address, {stack.into, stack.size}};
    }
    memory_view_begin_replay(capture->view, snapshot->subject->program->os, &stack,
                             data.data + data.offset, cursor_left(&data));
    enum outcome outcome = replay(capture, snapshot);
    memory_view_end(capture->view, NULL);
    return outcome;
}

struct drain {
    struct capturer *capture;
    bool drops;
    uint64_t dropped;
};

static void take_sample(void *context, const struct probe_sample *sample, size_t size)
{
    struct drain *drain = context;
    struct capturer *capture = drain->capture;
    struct subject *subject = map_find_pointer(&capture->watched, sample->thread_id);
    if (!subject)
        return;
    os_probe_steady(capture->probe, subject->orders);
    drain->dropped += drain->drops;
    subject->owed_ticks += sample->ticks;
    if (drain->drops)
        return;

    struct snapshot snapshot = {.subject = subject,
                                .time_ns = sample->time_ns,
                                .ticks = subject->owed_ticks,
                                .spared_ticks = sample->spared_ticks,
                                .event.state = SAMPLE_RUNNING};
    subject->owed_ticks = 0;
    snapshot.outcome = read_sample(capture, &snapshot, sample, size);
    /* A sample that was copied before the last miss was learnt from is no new evidence. */
    if (snapshot.outcome != INCOMPLETE) {
        subject->missed_in_a_row = 0;
    } else if (sample->time_ns > subject->last_miss_ns) {
        subject->missed_in_a_row++;
        subject->last_miss_ns = os_now_ns();
    }
    /* Right after exec the stack seems too deep, because it is elsewhere. */
    if (subject->missed_in_a_row > (sample->is_too_deep ? 1 : MOST_MISSED_IN_A_ROW))
        snapshot.outcome = NEEDS_STOP;
    if (subject->has_old_orders)
        write_orders(subject, subject->orders);
    capture->deliver(capture->context, &snapshot);
}

static uint64_t drain_samples(struct capturer *capture, bool drops)
{
    struct drain drain = {.capture = capture, .drops = drops};
    os_probe_drain(capture->probe, take_sample, &drain);
    return drain.dropped;
}

/* For a thread that its timer cannot serve. */
static struct error *take(struct capturer *capture, struct subject *subject)
{
    return os_stop_risk ? peek_method.take(capture, subject) : capture_by_stop(capture, subject);
}

const struct capture_method bpf_method = {
    .name = "bpf",
    .holds_threads = true,
    .take = take,
    .start = start,
    .watch = watch,
    .unwatch = unwatch,
    .drain = drain_samples,
};
