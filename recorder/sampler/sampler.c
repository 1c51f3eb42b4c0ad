/* The sampler's life: start, keep the pace, and end. */
#include "recorder/sampler/sampler.h"

#include <errno.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/sampler/heap_round.h"
#include "recorder/sampler/inspector.h"
#include "recorder/sampler/roster.h"
#include "recorder/sampler/round.h"

/* Beyond this much waiting for the writer, no more samples are taken. */
#define LONGEST_BACKLOG (16U << 20)
#define BACKLOG_RETRY_NS NS_PER_MS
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
    capture_wait(&sampler->capture, deadline_ns);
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

static bool all_are_done(const struct sampler *sampler)
{
    vector_for_each (process, &sampler->processes) {
        vector_for_each (thread, &(*process)->threads) {
            if ((*thread)->core.state != THREAD_DONE)
                return false;
        }
    }
    return sampler->thread_by_tid.count != 0;
}

static void take_round(struct sampler *sampler, uint64_t now_ns)
{
    struct schedule *schedule = &sampler->core.schedule;
    if (sampler->outbox.size > LONGEST_BACKLOG) {
        sampler->counters.lost++;
    } else {
        sampler->counters.rounds++;
        schedule_begin_round(schedule, now_ns);
        round_run(sampler);
    }
    sampler->counters.late += schedule_next_round(schedule, now_ns);
}

static void record(struct sampler *sampler)
{
    struct schedule *schedule = &sampler->core.schedule;
    bool is_winding_down = false;
    for (uint64_t now_ns; (now_ns = os_now_ns()) < schedule->end_ns || !schedule->round;) {
        if (now_ns >= schedule->due_ns)
            take_round(sampler, now_ns);
        if (os_link_end_requested(sampler->link) || os_link_writer_is_gone(sampler->link) ||
            sampler->outbox.failed || all_are_done(sampler))
            break;
        if (root_has_ended(sampler)) {
            if (!is_winding_down) {
                roster_discover(sampler, false);
                roster_discover(sampler, false); /* For a child that was not yet to be seen. */
            }
            if (count_stragglers(sampler) == 0)
                break;
            if (!sampler->options->waits_for_all)
                schedule_wind_down(schedule, now_ns);
            is_winding_down = true;
        }
        wait_until(sampler, MIN_OF(schedule->due_ns, schedule->end_ns));
        bool drops = sampler->outbox.size > LONGEST_BACKLOG;
        round_serve_timers(sampler, drops);
        if (heap_round_run(sampler, drops)) {
            send_events(sampler);
            os_link_wake_writer(sampler->link);
        }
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
        if (process->program.image.command.size)
            buffer_printf(&names, " (%.60s)", buffer_string(&process->program.image.command));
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
    if (options->is_once)
        inspector_conclude(sampler);
    schedule_begin_round(&sampler->core.schedule, channel->end_ns);
    round_run_last(sampler);
    bool has_ended = root_has_ended(sampler);
    if (has_ended && !options->waits_for_all)
        name_stragglers(sampler);
    uint64_t tree_cpu_ns = 0;
    if (options->follows_children)
        tree_cpu_ns =
            roster_tree_cpu_time(sampler, has_ended && options->command ? &channel->exit : NULL);
    roster_clear(sampler, channel->end_ns, tree_cpu_ns);
    heap_round_finish(sampler);
    /* The kernel's buffer overflows when the sampler does not get round to it. */
    if (sampler->capture.probe)
        sampler->counters.late += os_probe_lost(sampler->capture.probe);
    capture_deinit(&sampler->capture);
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

/* The best that is harmless, where a stop is not and timers are not to be had. */
static struct error *start_without_stops(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    struct error *error = capture_start(&sampler->capture, &peek_method, 0);
    /* A single snapshot is mostly of sleepers, whose native frames need no stop. */
    sampler->capture.records_native = options->records_native && options->is_once;
    if (options->records_native)
        event_put_notice(&sampler->outbox,
                         "%s only Python frames; --capture stop adds native ones, but a stop %s",
                         options->is_once ? "running threads show" : "recording", os_stop_risk);
    return error;
}

static struct error *choose_capture(struct sampler *sampler, uint64_t timer_period_ns)
{
    struct capturer *capture = &sampler->capture;
    enum capture choice = sampler->options->capture;
    const char *limitation = os_tracker_limitation(sampler->tracker);
    if (limitation && choice != CAPTURE_AUTO && choice != CAPTURE_PEEK)
        return error_new("%s; use --capture peek", limitation);
    if (limitation) {
        event_put_notice(&sampler->outbox, "%s", limitation);
        choice = CAPTURE_PEEK;
    }
    /* Timers are of no use for a single snapshot. */
    if (sampler->options->is_once && choice == CAPTURE_BPF)
        choice = CAPTURE_AUTO;
    if (choice == CAPTURE_AUTO && !sampler->options->is_once) {
        struct error *error = capture_start(capture, &bpf_method, timer_period_ns);
        if (!error)
            return NULL;
        error_free(error);
    }
    if (choice == CAPTURE_AUTO && os_stop_risk)
        return start_without_stops(sampler);
    const struct capture_method *method = choice == CAPTURE_BPF    ? &bpf_method
                                          : choice == CAPTURE_PEEK ? &peek_method
                                                                   : &stop_method;
    struct error *error = capture_start(capture, method, timer_period_ns);
    return error ? error_wrap(error, "--capture %s cannot run", method->name) : NULL;
}

static struct error *start(struct sampler *sampler, int *status_ret)
{
    const struct sampler_options *options = sampler->options;
    struct channel *channel = sampler->channel;
    *status_ret = EXIT_OWN_FAILURE;
    struct error *error =
        os_tracker_create(sampler->link, options->follows_children, &sampler->tracker);
    if (error)
        return error;
    sampler->core.ledger = (struct ledger){
        .events = &sampler->outbox,
        .period_ns = options->period_ns,
        .timer_period_ns = schedule_timer_period(options->period_ns, os_now_ns()),
        .records_idle = options->records_idle,
        .is_instant = options->is_once,
    };
    sampler->capture = (struct capturer){.method = &stop_method, /* Until one is chosen. */
                                         .tracker = sampler->tracker,
                                         .records_native = options->records_native,
                                         .deliver = round_take_snapshot,
                                         .context = sampler};
    error = choose_capture(sampler, sampler->core.ledger.timer_period_ns);
    if (error)
        return error;
    sampler->capture.inspect = options->is_once ? inspector_look : NULL;
    const struct capture_method *method = sampler->capture.method;
    snprintf(channel->capture, sizeof(channel->capture), "%s", method->name);
    channel->start_ns = os_now_ns();
    schedule_init(&sampler->core.schedule,
                  options->is_once ? PACE_ONCE : (method->watch ? PACE_TIMERS : PACE_ROUNDS),
                  options->period_ns, channel->start_ns, options->duration_ns);
    sampler->root_pid = options->pid;
    if (!options->command)
        return os_tracker_attach(sampler->tracker, method == &stop_method, &sampler->root_pid);
    error = options->samples_memory ? heap_round_start(sampler) : NULL;
    if (error)
        return error;
    error = os_tracker_launch(sampler->tracker, options->command, &sampler->root_pid);
    if (error && error->system_error)
        *status_ret = error->system_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error;
}

static void sampler_deinit(struct sampler *sampler)
{
    heap_round_finish(sampler);
    capture_deinit(&sampler->capture);
    os_tracker_destroy(sampler->tracker);
    vector_deinit(&sampler->to_stop);
    buffer_deinit(&sampler->outbox);
    vector_deinit(&sampler->processes);
    map_deinit(&sampler->process_by_pid);
    map_deinit(&sampler->thread_by_tid);
    vector_deinit(&sampler->sightings.threads);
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
    if (sampler.options->on_started)
        sampler.options->on_started(channel->capture);
    heap_round_listen(&sampler);
    set_phase(&sampler, PHASE_RECORDING);
    record(&sampler);
    finish_recording(&sampler);
    while (sampler.options->command && !root_has_ended(&sampler) && !os_link_writer_is_gone(link))
        wait_until(&sampler, os_now_ns() + NS_PER_S);
    set_phase(&sampler, PHASE_ENDED);
}
