#include "recorder/session.h"

#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/interner.h"
#include "formats/base/message.h"
#include "formats/base/terminal.h"
#include "formats/base/text.h"
#include "formats/base/user.h"
#include "recorder/os_resident.h"
#include "recorder/privilege.h"
#include "recorder/report.h"
#include "recorder/summary.h"

/* The writer polls, so that the sampler need not wake it for every sample. */
#define POLL_INTERVAL_NS (25 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS NS_PER_S
#define MOST_NOTICES 20U

struct session {
    struct options *options;
    struct os_link *link;
    struct channel *channel;
    struct writer *writer;
    struct report report;
    bool works_as_invoker; /* The user who ran sudo can make the files that are still to come. */
    struct buffer inbox;
    struct interner notices;    /* Already shown. */
    uint64_t earlier_oom_kills; /* Those before the recording. */
    uint64_t next_progress_ns;
    bool shows_progress;
    bool has_failed; /* The user has been told. */
    bool sampler_is_gone;
};

static void clear_progress(struct session *session)
{
    if (session->shows_progress)
        fputs("\r\033[K", stderr);
    session->shows_progress = false;
}

/* Only when attached: around a command, the terminal is the command's. */
static void show_progress(struct session *session, uint64_t now_ns)
{
    const struct options *options = session->options;
    if (now_ns < session->next_progress_ns)
        return;
    session->next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
    if (options->sampler.command || options->is_quiet || options->is_supervised ||
        options_write_to_stdout(options) || !terminal_is_attached(fileno(stderr)))
        return;
    struct writer_totals totals;
    writer_get_totals(session->writer, &totals);
    fprintf(stderr, "\rrec: %.0f s, %llu samples; Ctrl-C ends the recording\033[K",
            (double)(now_ns - session->channel->start_ns) / NS_PER_S,
            (unsigned long long)totals.snapshots);
    session->shows_progress = true;
}

static void show_notice(void *context, const char *text)
{
    struct session *session = context;
    size_t shown = interner_count(&session->notices);
    if (shown > MOST_NOTICES || interner_add_string(&session->notices, text) != shown)
        return;
    clear_progress(session);
    message_print("rec", "%s", shown < MOST_NOTICES ? text : "further warnings are left out");
}

static void pass_stack_root(void *context, uint64_t thread, uint64_t address)
{
    struct session *session = context;
    channel_set_stack_root(session->channel, thread, address);
}

static void pass_unknown_code(void *context, uint64_t process)
{
    struct session *session = context;
    session->channel->process_with_unknown_code = process;
}

/* Ends the recording. The command runs on. */
static void fail(struct session *session, struct error *error)
{
    if (!error)
        return;
    clear_progress(session);
    if (!session->has_failed)
        message_print("rec", "%s; the recording ends here, and the program runs on",
                      error->message);
    error_free(error);
    session->has_failed = true;
    os_link_request_end(session->link);
}

/* Returns whether anything had been sent. */
static bool take_events(struct session *session)
{
    struct buffer *inbox = &session->inbox;
    if (channel_receive(session->channel, inbox) == 0)
        return false;
    fail(session, buffer_error(inbox));
    size_t at = 0;
    struct event event;
    for (size_t size;
         !session->has_failed && (size = event_get(inbox->data + at, inbox->size - at, &event));
         at += size) {
        if (event.type == EVENT_NOTICE)
            show_notice(session, event.notice.text.data);
        else
            fail(session, writer_handle(session->writer, &event));
    }
    if (session->has_failed) {
        buffer_clear(inbox);
    } else if (at) {
        inbox->size -= at;
        memmove(inbox->data, inbox->data + at, inbox->size);
    }
    return true;
}

static void wait_for_sampler(struct session *session, uint64_t timeout_ns)
{
    session->sampler_is_gone |= !os_link_wait(session->link, timeout_ns);
}

static bool wait_for_phase(struct session *session, enum channel_phase phase)
{
    while (session->channel->phase < phase && !session->sampler_is_gone)
        wait_for_sampler(session, NS_PER_S);
    return session->channel->phase >= phase;
}

static void record(struct session *session)
{
    struct channel *channel = session->channel;
    session->next_progress_ns = channel->start_ns + PROGRESS_INTERVAL_NS;
    while (channel->phase == PHASE_RECORDING && !session->sampler_is_gone) {
        take_events(session);
        uint64_t now_ns = os_now_ns();
        if (!session->has_failed) {
            fail(session, writer_tick(session->writer, now_ns));
            show_progress(session, now_ns);
        }
        wait_for_sampler(session, POLL_INTERVAL_NS);
    }
    take_events(session);
    clear_progress(session);
}

static void finish(struct session *session)
{
    const struct channel *channel = session->channel;
    const struct sampler_counters *counted = &channel->counters;
    uint64_t oom_kills = MAX_OF(os_oom_kill_count(), session->earlier_oom_kills);
    const struct writer_counter counters[] = {
        {"rounds", counted->rounds},
        {"late", counted->late},
        {"lost", counted->lost},
        {"torn", counted->torn},
        {"task_readings", counted->task_readings},
        {"torn_tasks", counted->torn_tasks},
        {"spared", counted->spared},
        {"unusable", counted->unusable},
        {"stops", counted->stops},
        {"held_ns", counted->held_ns},
        {"longest_hold_ns", counted->longest_hold_ns},
        {"allocations", counted->allocations},
        {"lost_allocations", counted->lost_allocations},
        {"killed", os_exit_is_forced(&channel->exit)},
        {"oom_kills", oom_kills - session->earlier_oom_kills},
    };
    bool is_whole = channel->phase >= PHASE_RECORDED;
    if (!session->has_failed)
        fail(session, writer_finish(session->writer, is_whole ? channel->end_ns : os_now_ns(),
                                    counters, is_whole ? ARRAY_COUNT(counters) : 0));
    if (!is_whole || channel->failure[0])
        fail(session, error_new("%s", is_whole ? channel->failure : "the sampler was killed"));
    if (session->has_failed)
        return;
    struct writer_totals totals;
    writer_get_totals(session->writer, &totals);
    summary_print(session->options, channel, &totals);
    if (session->options->wants_report && totals.snapshots)
        report_make(&session->report, session->options,
                    !summary_failed_at_once(&channel->exit, &totals), session->works_as_invoker);
}

static bool makes_more_files(const struct options *options)
{
    return options->writer.rotate_ns || options->writer.binaries_folder || options->wants_report;
}

static bool invoker_can_make_files(const struct session *session)
{
    const struct writer_options *writer = &session->options->writer;
    AUTO_FREE char *store =
        writer->binaries_folder ? text_format("%s/", writer->binaries_folder) : NULL;
    return user_invoker_can_write_beside(writer->path) &&
           (!store || user_invoker_can_write_beside(store)) &&
           (!session->report.conv || user_invoker_can_run(session->report.conv));
}

static void reduce_sampler_privileges(const char *capture)
{
    bool is_bpf = strcmp(capture, "bpf") == 0;
    privilege_keep_only(NEEDS_TRACING | NEEDS_SIGNALS | (is_bpf ? NEEDS_BPF | NEEDS_TIMERS : 0));
}

/* It opens the program's binaries through /proc, and asks a BPF program for the kernel's names. */
static void reduce_writer_privileges(const struct session *session)
{
    unsigned needs = NEEDS_TRACING | NEEDS_SIGNALS;
    if (strcmp(session->channel->capture, "bpf") == 0)
        needs |= NEEDS_BPF;
    if (makes_more_files(session->options))
        needs |= session->works_as_invoker ? NEEDS_INVOKERS_FILES : NEEDS_ROOTS_FILES;
    if (session->options->wants_report && !session->works_as_invoker && user_is_behind_sudo())
        needs |= NEEDS_USER_SWITCH;
    privilege_keep_only(needs);
}

/* Returns the exit status. */
static uint32_t explain_failed_start(const struct session *session)
{
    const struct channel *channel = session->channel;
    int status = channel->failure[0] ? channel->failure_status : EXIT_OWN_FAILURE;
    AUTO_BUFFER struct buffer message = {0};
    buffer_put_string(&message, channel->failure[0] ? channel->failure : "the sampler was killed");
    if (status != EXIT_OWN_FAILURE)
        options_put_command_advice(session->options, &message);
    message_print("rec", "%s", buffer_string(&message));
    return (uint32_t)status;
}

/* Returns how rec is to end. */
static struct os_exit run_linked(struct session *session)
{
    struct channel *channel = session->channel;
    if (!wait_for_phase(session, PHASE_FAILED) || channel->phase == PHASE_FAILED)
        return (struct os_exit){.code = explain_failed_start(session)};
    fail(session, writer_begin(session->writer, channel->capture, channel->start_ns));
    os_link_release_inherited(session->link);
    reduce_writer_privileges(session);
    if (session->options->is_supervised && !session->has_failed) {
        puts("recording");
        fflush(stdout);
    }
    record(session);
    finish(session);
    bool has_ended = wait_for_phase(session, PHASE_ENDED);

    /* The command's own failure says more than ours, of which the user has been told. */
    struct os_exit exit = channel->exit;
    if (!has_ended || (session->has_failed && !exit.code && !exit.signal))
        exit = (struct os_exit){.code = EXIT_OWN_FAILURE};
    return exit;
}

int session_run(struct options *options)
{
    struct session session = {.options = options, .earlier_oom_kills = os_oom_kill_count()};
    options->writer.warn = show_notice;
    options->writer.found_stack_root = pass_stack_root;
    options->writer.met_unknown_code = pass_unknown_code;
    options->writer.context = &session;
    options->sampler.on_started = reduce_sampler_privileges;
    const struct os_link_options link_options = {
        .shared_size = sizeof(struct channel),
        .wraps_command = options->sampler.command != NULL,
        .output_is_data = options_write_to_stdout(options),
        .ends_with_input = options->is_supervised,
        .run_sampler = sampler_run,
        .context = &options->sampler,
    };

    struct os_exit exit = {.code = EXIT_OWN_FAILURE};
    struct error *error = writer_create(&options->writer, &session.writer);
    if (!error && options->wants_report)
        error = report_init(&session.report, options);
    session.works_as_invoker =
        !error && makes_more_files(options) && invoker_can_make_files(&session);
    if (!error)
        error = os_link_create(&link_options, &session.link);
    if (error) {
        message_report("rec", error);
    } else {
        session.channel = os_link_memory(session.link);
        exit = run_linked(&session);
    }
    writer_destroy(session.writer);
    os_link_destroy(session.link);
    report_deinit(&session.report);
    buffer_deinit(&session.inbox);
    interner_deinit(&session.notices);
    return os_exit_like(&exit);
}
