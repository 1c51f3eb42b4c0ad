#include "recorder/sampler/heap_round.h"

#include "formats/base/duration.h"
#include "recorder/sampler/heap_blind_spots.h"
#include "recorder/sampler/heap_books.h"
#include "recorder/sampler/roster.h"

/* A thread that cannot be found, as in another pid namespace, must not cause a survey each time. */
#define LEAST_SURVEY_INTERVAL_NS (100 * NS_PER_MS)

struct error *heap_round_start(struct sampler *sampler)
{
    struct sampler_heap *heap = &sampler->heap;
    heap->ledger.events = &sampler->outbox;
    return os_heap_link_create(sampler->options->command[0],
                               heap_pace_interval(&heap->pace, os_now_ns(), 0), &heap->link);
}

void heap_round_listen(struct sampler *sampler)
{
    os_pid only_pid = sampler->options->follows_children ? 0 : sampler->root_pid;
    struct error *error =
        sampler->heap.link ? os_heap_link_listen(sampler->heap.link, only_pid) : NULL;
    if (!error)
        return;
    event_put_notice(&sampler->outbox, "%s; no allocations are sampled", error->message);
    error_free(error);
    heap_round_finish(sampler);
}

static struct thread *find_thread(struct sampler *sampler, const struct heap_message *message)
{
    if (!map_find(&sampler->thread_by_tid, message->tid))
        roster_discover(sampler, false);
    if (!map_find(&sampler->thread_by_tid, message->tid) &&
        os_now_ns() >= sampler->heap.next_survey_ns) {
        roster_discover(sampler, true);
        sampler->heap.next_survey_ns = os_now_ns() + LEAST_SURVEY_INTERVAL_NS;
    }
    struct thread *thread = map_find_pointer(&sampler->thread_by_tid, message->tid);
    return thread && thread->process->pid == message->pid ? thread : NULL;
}

static bool copy_waiter(struct sampler *sampler, struct thread *thread,
                        const struct heap_message *message, struct snapshot *snapshot_ret)
{
    struct subject *subject = &thread->subject;
    struct registers registers = {.known = REGISTER_BIT(REGISTER_PC) |
                                           REGISTER_BIT(REGISTER_FRAME) |
                                           REGISTER_BIT(REGISTER_STACK)};
    registers.values[REGISTER_PC] = message->pc;
    registers.values[REGISTER_FRAME] = message->frame_pointer;
    registers.values[REGISTER_STACK] = message->stack_pointer;
    /* The first try may only show that the process has called exec. */
    for (int tries = 0; tries < 2; tries++) {
        if (!roster_prepare_now(sampler, thread->process) || !subject->id)
            return false;
        subject->stack_root = channel_stack_root(sampler->channel, subject->id);
        capture_waiter(&sampler->capture, subject, &registers, sampler->options->records_native,
                       snapshot_ret);
        if (snapshot_ret->outcome != MISMATCH)
            break;
        roster_step(sampler, thread->process, ON_MISMATCH);
    }
    /* A thread that has given up waiting has moved on, and the copy is of no one moment. */
    uint64_t word;
    return snapshot_ret->outcome == COPIED &&
           os_process_read(subject->program->os, message->stack_pointer, &word, sizeof(word)) &&
           word == message->proof;
}

/* False if the sample is lost. */
static bool take_sample(struct sampler *sampler, const struct heap_message *message)
{
    struct sampler_heap *heap = &sampler->heap;
    struct thread *thread = heap->drops ? NULL : find_thread(sampler, message);
    struct snapshot snapshot = {0};
    bool is_copied = thread && copy_waiter(sampler, thread, message, &snapshot);
    heap_pace_count(&heap->pace, snapshot.event.stacks[0].memory.size,
                    snapshot.event.python_frames.size / sizeof(struct python_frame));
    if (!is_copied)
        return false;
    struct process *process = thread->process;
    heap_blind_spots_tell(sampler, process, message);
    if (snapshot.asks_for_pause || process->core.state == PROCESS_PAUSED ||
        process->heap.account.has_ended)
        return true;
    snapshot.event.thread = thread->subject.id;
    bool is_taken = heap_ledger_allocate(&heap->ledger, &process->heap.account, message,
                                         &snapshot.event, os_now_ns());
    sampler->counters.allocations += is_taken;
    return is_taken;
}

static void take_message(void *context, const struct heap_message *message)
{
    struct sampler *sampler = context;
    if (message->kind != HEAP_SAMPLED)
        heap_books_take_release(sampler, message);
    else if (!take_sample(sampler, message))
        sampler->counters.lost_allocations++;
}

static void check_process(struct sampler *sampler, struct process *process)
{
    /* The first reading is no growth: a forked child starts with its parent's size. */
    uint64_t old_peak = process->heap.resident_peak;
    uint64_t peak = process->heap.resident_peak = process->resident_pace.peak_bytes;
    if (old_peak && peak > old_peak)
        heap_pace_grow(&sampler->heap.pace, old_peak, peak);

    /* The command stays in the roster for as long as its daemons do. Its heap does not. */
    if (process->threads.count)
        heap_blind_spots_tell(sampler, process, NULL);
    else if (process->program.id && !process->heap.account.has_ended &&
             os_process_thread_count(process->program.os) == 0)
        heap_ledger_end(&sampler->heap.ledger, &process->heap.account, process->program.id,
                        os_now_ns());
}

bool heap_round_run(struct sampler *sampler, bool drops)
{
    struct sampler_heap *heap = &sampler->heap;
    if (!heap->link)
        return false;
    heap->drops = drops;
    heap->ledger.has_urgent_event = false;
    os_heap_link_receive(heap->link, true, take_message, sampler);
    os_heap_link_set_interval(
        heap->link, heap_pace_interval(&heap->pace, os_now_ns(), heap->ledger.live_bytes));
    if (heap->checked_round != sampler->core.schedule.round) {
        heap->checked_round = sampler->core.schedule.round;
        vector_for_each (process, &sampler->processes)
            check_process(sampler, *process);
    }
    return heap->ledger.has_urgent_event;
}

void heap_round_finish(struct sampler *sampler)
{
    if (sampler->heap.link)
        sampler->counters.lost_allocations += os_heap_link_lost(sampler->heap.link);
    os_heap_link_destroy(TAKE(sampler->heap.link));
}
