/* The sampler's life: start, keep the pace, and end. */
#include "recorder/sampler/sampler.h"

#include <errno.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/hash.h"
#include "recorder/sampler/probed.h"
#include "recorder/sampler/roster.h"
#include "recorder/sampler/round.h"
#include "recorder/sampler/snapshot.h"

/* Beyond this much waiting for the writer, no more samples are taken. */
#define LONGEST_BACKLOG (16U << 20)
#define BACKLOG_RETRY_NS NS_PER_MS

/* Helpers such as multiprocessing's resource tracker end just after the command. */
#define STRAGGLER_GRACE_NS (50 * NS_PER_MS)
/* With a probe, rounds only find threads and take sleepers, and need not keep its pace. */
#define LEAST_PROBED_ROUND_NS (5 * NS_PER_MS)
/* And they are rarer still once they have found nothing to do for a while. */
#define CALM_ROUND_NS (20 * NS_PER_MS)
#define CALM_AFTER_NS (250 * NS_PER_MS)
/* But while threads are being started, each goes unsampled until a round finds it. */
#define BUSY_ROUND_NS NS_PER_MS

#define ONCE_PATIENCE_NS (500 * NS_PER_MS)
#define ONCE_RETRY_NS NS_PER_MS
#define MOST_STRAGGLERS_NAMED 3U

static void set_phase(struct sampler *sampler, enum channel_phase phase)
{
    sampler->channel->phase = phase;
    os_link_wake_writer(sampler->link);
}

static void send_events(struct sampler *sampler)
{
    if (channel_send(sampler->channel, &sampler->outbox))
        os_link_wake_writer(sampler->link);
}

/* Serves the threads that stop meanwhile. Returns early if there is news. */
static void wait_until(struct sampler *sampler, uint64_t deadline_ns)
{
    send_events(sampler);
    if (sampler->outbox.size)
        deadline_ns = MIN_OF(deadline_ns, os_now_ns() + BACKLOG_RETRY_NS);
    for (struct os_stop stop; os_tracker_wait(sampler->tracker, deadline_ns, &stop);)
        snapshot_stopped(sampler, &stop);
}

static bool root_has_ended(struct sampler *sampler)
{
    if (sampler->options->command)
        return os_tracker_command_ended(sampler->tracker, &sampler->channel->exit);
    const struct process *root = map_find_pointer(&sampler->process_by_pid, sampler->root_pid);
    return !root || root->threads.count == 0;
}

/* Of the processes other than the root, which is the first. */
static size_t count_stragglers(const struct sampler *sampler)
{
    return sampler->processes.count -
           (map_find(&sampler->process_by_pid, sampler->root_pid) != NULL);
}

static bool all_are_sampled(const struct sampler *sampler)
{
    map_for_each (entry, &sampler->thread_by_tid) {
        const struct thread *thread = (const struct thread *)(uintptr_t)entry->value;
        if (!thread->is_sampled && !thread->process->is_refused)
            return false;
    }
    return true;
}

/* Within a quarter of the period either way: enough to fall out of step with any program. */
static uint64_t next_interval(const struct sampler *sampler)
{
    uint64_t period_ns = sampler->round_period_ns;
    if (sampler->options->is_once)
        return ONCE_RETRY_NS;
    if (sampler->probe && sampler->round_ns > sampler->last_stir_ns + CALM_AFTER_NS)
        period_ns = MAX_OF(period_ns, CALM_ROUND_NS);
    if (sampler->probe && sampler->round_ns < sampler->last_birth_ns + CALM_AFTER_NS)
        period_ns = MAX_OF(sampler->options->period_ns, BUSY_ROUND_NS);
    return period_ns - period_ns / 4 +
           hash_mix(sampler->channel->start_ns, sampler->round_ns) % (period_ns / 2 + 1);
}

/* Returns when the next one is due. */
static uint64_t take_round(struct sampler *sampler, uint64_t due_ns, uint64_t now_ns)
{
    uint64_t period_ns = sampler->round_period_ns;
    uint64_t missed = sampler->options->is_once ? 0 : (now_ns - due_ns) / MAX_OF(period_ns, 1);
    sampler->counters.late += sampler->probe ? 0 : missed;
    if (sampler->outbox.size > LONGEST_BACKLOG) {
        sampler->counters.lost++;
    } else {
        sampler->counters.rounds++;
        sampler->last_round_ns = sampler->round_ns;
        sampler->round_ns = now_ns;
        round_run(sampler);
    }
    return due_ns + missed * period_ns + next_interval(sampler);
}

static void record(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    uint64_t start_ns = sampler->channel->start_ns;
    uint64_t duration_ns = options->is_once ? ONCE_PATIENCE_NS : options->duration_ns;
    uint64_t end_ns = duration_ns ? start_ns + duration_ns : UINT64_MAX;
    bool is_winding_down = false;
    sampler->round_ns = start_ns;
    for (uint64_t due_ns = start_ns, now_ns;
         (now_ns = os_now_ns()) < end_ns || !sampler->counters.rounds;) {
        if (now_ns >= due_ns)
            due_ns = take_round(sampler, due_ns, now_ns);
        if (os_link_end_requested(sampler->link) || os_link_writer_is_gone(sampler->link) ||
            sampler->outbox.failed || (options->is_once && all_are_sampled(sampler)))
            break;
        if (root_has_ended(sampler)) {
            if (!is_winding_down) {
                roster_discover(sampler, false);
                roster_discover(sampler, false); /* For a child that was not yet to be seen. */
            }
            if (count_stragglers(sampler) == 0)
                break;
            if (!is_winding_down && !options->waits_for_all)
                end_ns = MIN_OF(end_ns, now_ns + STRAGGLER_GRACE_NS);
            is_winding_down = true;
        }
        wait_until(sampler, MIN_OF(due_ns, end_ns));
        if (sampler->outbox.size <= LONGEST_BACKLOG)
            round_serve_probe(sampler);
        else
            probed_discard(sampler);
    }
}

static void name_stragglers(struct sampler *sampler)
{
    AUTO_BUFFER struct buffer names = {0};
    size_t count = 0;
    vector_for_each (item, &sampler->processes) {
        struct process *process = *item;
        if (process->pid == sampler->root_pid || ++count > MOST_STRAGGLERS_NAMED)
            continue;
        buffer_printf(&names, "%s%u", count > 1 ? ", " : "", process->pid);
        if (process->image.command.size)
            buffer_printf(&names, " (%.60s)", buffer_string(&process->image.command));
    }
    if (count > MOST_STRAGGLERS_NAMED)
        buffer_printf(&names, " and %zu more", count - MOST_STRAGGLERS_NAMED);
    if (count)
        event_put_notice(&sampler->outbox,
                         "still running, and no longer recorded: %s; --wait-all would go on",
                         buffer_string(&names));
}

static void finish_recording(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    struct channel *channel = sampler->channel;
    channel->end_ns = os_now_ns();
    round_run_last(sampler);
    bool has_ended = root_has_ended(sampler);
    if (has_ended && !options->waits_for_all)
        name_stragglers(sampler);
    uint64_t tree_cpu_ns = 0;
    if (options->follows_children && !options->is_once)
        tree_cpu_ns =
            has_ended && options->command ? channel->exit.cpu_ns : roster_tree_cpu_time(sampler);
    roster_clear(sampler, channel->end_ns, tree_cpu_ns);
    if (sampler->probe)
        sampler->counters.lost += os_probe_lost(sampler->probe);
    os_probe_destroy(TAKE(sampler->probe));
    if (sampler->outbox.failed)
        snprintf(channel->failure, sizeof(channel->failure), "the sampler ran out of memory");
    while (sampler->outbox.size && !os_link_writer_is_gone(sampler->link)) {
        send_events(sampler);
        if (sampler->outbox.size)
            wait_until(sampler, os_now_ns() + BACKLOG_RETRY_NS);
    }
    channel->counters = sampler->counters;
    set_phase(sampler, PHASE_RECORDED);
}

static struct error *choose_capture(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    struct error *error = NULL;
    if (options->capture == CAPTURE_PEEK && !os_look_knows_sleepers)
        return error_new("--capture peek cannot run: on this system only a stop tells whether a "
                         "thread is running; --no-native records the same frames");
    /* The probe's timer has no jitter. A few percent off, it still drifts past a periodic program.
     */
    sampler->probe_period_ns = options->period_ns / 1000 * (965 + hash_mix(0, os_now_ns()) % 25);
    if (!options->is_once && (options->capture == CAPTURE_BPF || options->capture == CAPTURE_AUTO))
        error = os_probe_create(sampler->tracker, sampler->probe_period_ns, &sampler->probe);
    if (error && options->capture == CAPTURE_BPF)
        return error_wrap(error, "--capture bpf cannot run");
    error_free(error);
    sampler->round_period_ns =
        MAX_OF(options->period_ns, sampler->probe ? LEAST_PROBED_ROUND_NS : 0);
    const char *name = options->capture == CAPTURE_PEEK ? "peek" : "stop";
    snprintf(sampler->channel->capture, sizeof(sampler->channel->capture), "%s",
             sampler->probe ? "bpf" : name);
    return NULL;
}

static struct error *start(struct sampler *sampler, int *status_ret)
{
    const struct sampler_options *options = sampler->options;

    *status_ret = EXIT_OWN_FAILURE;
    sampler->view = memory_view_create();
    if (!sampler->view)
        return error_no_memory();
    struct error *error =
        os_tracker_create(sampler->link, options->follows_children, &sampler->tracker);
    if (!error)
        error = choose_capture(sampler);
    if (error)
        return error;
    bool stops = options->capture != CAPTURE_PEEK && !sampler->probe;
    sampler->channel->start_ns = os_now_ns();
    sampler->root_pid = options->pid;
    if (!options->command)
        return os_tracker_attach(sampler->tracker, stops, &sampler->root_pid);
    error = os_tracker_launch(sampler->tracker, options->command, &sampler->root_pid);
    if (error && error->system_error)
        *status_ret = error->system_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error;
}

static void sampler_deinit(struct sampler *sampler)
{
    os_probe_destroy(sampler->probe);
    os_tracker_destroy(sampler->tracker);
    vector_deinit(&sampler->to_stop);
    buffer_deinit(&sampler->outbox);
    vector_deinit(&sampler->processes);
    map_deinit(&sampler->process_by_pid);
    map_deinit(&sampler->thread_by_tid);
    vector_deinit(&sampler->sightings.threads);
    vector_deinit(&sampler->runners);
    memory_view_destroy(sampler->view);
    for (size_t i = 0; i < ARRAY_COUNT(sampler->stack_copies); i++)
        buffer_deinit(&sampler->stack_copies[i]);
    vector_deinit(&sampler->python_stack.frames);
}

void sampler_run(struct os_link *link, void *context)
{
    CLEANUP(sampler_deinit)
    struct sampler sampler = {.options = context, .link = link, .channel = os_link_memory(link)};
    struct channel *channel = sampler.channel;
    struct error *error = start(&sampler, &channel->failure_status);
    if (error) {
        snprintf(channel->failure, sizeof(channel->failure), "%s", error->message);
        error_free(error);
        set_phase(&sampler, PHASE_FAILED);
        return;
    }
    set_phase(&sampler, PHASE_RECORDING);
    record(&sampler);
    finish_recording(&sampler);
    while (sampler.options->command && !root_has_ended(&sampler) && !os_link_writer_is_gone(link))
        wait_until(&sampler, os_now_ns() + NS_PER_S);
    set_phase(&sampler, PHASE_ENDED);
}
