#include "recorder/summary.h"

#include <inttypes.h>
#include <signal.h>

#include "formats/base/duration.h"
#include "formats/base/message.h"
#include "formats/base/text.h"

/* A flaw is worth a warning if it touches more samples than one in this many, and several. */
#define NOTABLE_PARTS 20
#define NOTABLE_COUNT 5
#define TROUBLED_PARTS 100

/* With fewer samples, even a share of one half is uncertain by over a quarter of itself. */
#define FEW_SAMPLES 50
#define MORE_SAMPLES "record a longer run, or raise --rate"

/* A command that fails sooner than this has hardly done any of its work. */
#define AT_ONCE_NS (500 * NS_PER_MS)

/* A run mostly waited if the time that its threads ran, or were ready to, is under one part in this
 * many of its length. */
#define WAITED_PARTS 2

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static bool mostly_waited(const struct options *options, const struct writer_totals *totals)
{
    return options->sampler.records_idle && !options->sampler.is_once &&
           totals->snapshots > totals->running_snapshots &&
           MAX_OF(totals->cpu_ns, totals->running_wall_ns) * WAITED_PARTS < totals->duration_ns;
}

static void print_totals(const struct options *options, const struct channel *channel,
                         const struct writer_totals *totals)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%" PRIu64 " sample%s of %" PRIu64 " thread%s in %" PRIu64 " process%s",
                  totals->snapshots, plural(totals->snapshots, "s"), totals->threads,
                  plural(totals->threads, "s"), totals->processes, plural(totals->processes, "es"));
    if (!options->sampler.is_once)
        buffer_printf(&line, " over %.2f s (%.2f s of CPU%s)",
                      (double)totals->duration_ns / NS_PER_S, (double)totals->cpu_ns / NS_PER_S,
                      mostly_waited(options, totals) ? ", mostly waiting" : "");
    if (options->sampler.samples_memory)
        buffer_printf(&line, ", and %" PRIu64 " sampled allocation%s",
                      channel->counters.allocations, plural(channel->counters.allocations, "s"));
    if (options->is_verbose)
        buffer_printf(&line, ", capture %s", channel->capture);
    message_print("rec", "%s", buffer_string(&line));
}

static void print_file(const struct options *options, const struct channel *channel,
                       const struct writer_totals *totals)
{
    bool is_small = totals->bytes < 1000000;
    const char *path = options_write_to_stdout(options) ? "standard output" : totals->last_path;
    message_print("rec", "wrote %.1f %s%s %s%s", (double)totals->bytes / (is_small ? 1e3 : 1e6),
                  is_small ? "kB" : "MB", options->writer.rotate_ns ? ", ending with" : " to", path,
                  strcmp(channel->capture, "bpf") == 0
                      ? "; it holds kernel addresses, so share it with care"
                      : "");
}

static void print_counters(const struct sampler_counters *counters,
                           const struct writer_totals *totals)
{
    const struct {
        uint64_t count;
        const char *what;
    } flaws[] = {
        {counters->late, "late (rec was busy or had no core)"},
        {counters->lost, "lost (the output was too slow)"},
        {counters->torn, "torn (dropped: Python was changing its frames)"},
        {counters->unusable, "dropped (copied too early to be checked)"},
        {counters->torn_tasks, "task readings dropped (the task moved meanwhile)"},
        {totals->unwind_failed, "cut short (no unwind rule)"},
        {totals->truncated - totals->unfinished, "truncated (too deep)"},
        {totals->unfinished, "unfinished (inner calls not confirmed)"},
        {totals->unmatched, "unmatched (Python frames not placed)"},
    };
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < ARRAY_COUNT(flaws); i++) {
        if (flaws[i].count)
            buffer_printf(&line, "%s%" PRIu64 " %s", line.size ? ", " : "", flaws[i].count,
                          flaws[i].what);
    }
    message_print("rec", "%s", line.size ? buffer_string(&line) : "none late, torn or cut short");

    for (size_t i = 0; i < ARRAY_COUNT(totals->troubled); i++) {
        const struct writer_troubled_thread *thread = &totals->troubled[i];
        if (thread->unwind_failed > 1 && thread->unwind_failed * TROUBLED_PARTS > totals->snapshots)
            message_print(
                "rec", "thread %u (%s): %" PRIu64 " of %" PRIu64 " stacks do not reach its entry",
                thread->tid, thread->name, thread->unwind_failed, thread->snapshots);
    }
}

static void print_cost(const struct sampler_counters *counters)
{
    if (counters->stops == 0) {
        message_print("rec", "no thread was held");
        return;
    }
    message_print("rec", "threads were held for %.1f ms in all: %.0f us a stop, %.0f us at most",
                  (double)counters->held_ns / NS_PER_MS,
                  (double)counters->held_ns / (double)counters->stops / NS_PER_US,
                  (double)counters->longest_hold_ns / NS_PER_US);
}

/* Said even under -q: the user did not get the rate that was asked for. */
static void print_slowdown(const struct options *options, const struct sampler_counters *counters)
{
    uint64_t taken = counters->stops + counters->copies;
    uint64_t wanted = taken + counters->spared;
    double rate = (double)NS_PER_S / (double)options->sampler.period_ns;
    if (counters->spared * NOTABLE_PARTS > wanted)
        message_print(
            "rec",
            "slowed down to about %.0f samples a second, so as to pause no thread for over "
            "a quarter of its time; the times still add up",
            rate * (double)taken / (double)(wanted + counters->late));
}

static void print_flaws(const struct sampler_counters *counters, const struct writer_totals *totals)
{
    uint64_t dropped = counters->torn + counters->unusable;
    const struct {
        uint64_t count;
        uint64_t among;
        const char *what;
    } flaws[] = {
        {counters->late, counters->rounds + counters->copies + counters->late,
         "were missed, since rec could not keep up; their time went to later ones"},
        {counters->lost, totals->snapshots + counters->lost,
         "were lost, since the output was too slow; their time went to later ones"},
        {dropped, totals->snapshots + dropped,
         "could not be read reliably; their time went to later ones"},
        {totals->unwind_failed, totals->snapshots,
         "lack their outer native frames; the Python frames are complete"},
        {totals->truncated - totals->unfinished, totals->snapshots,
         "were too deep, and lack their middle frames"},
        {totals->unfinished, totals->snapshots,
         "lack their innermost Python calls, which could not be confirmed"},
        {totals->unmatched, totals->snapshots,
         "have Python frames whose place among the native ones is unknown"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(flaws); i++) {
        if (flaws[i].count >= NOTABLE_COUNT && flaws[i].count * NOTABLE_PARTS > flaws[i].among)
            message_print("rec", "warning: %.0f %% of the samples %s",
                          100.0 * (double)flaws[i].count / (double)flaws[i].among, flaws[i].what);
    }
}

/* Said even under -q: the program may have noticed. */
static void print_harm(const struct sampler_counters *counters)
{
    if (counters->unrepaired)
        message_print("rec",
                      "warning: stops may have cut %" PRIu64
                      " system call%s short, which cannot be "
                      "repaired on this processor; without --capture stop, none is",
                      counters->unrepaired, plural(counters->unrepaired, "s"));
}

/* Said even under -q: a single one may have been a large part of the heap. */
static void print_lost_allocations(const struct sampler_counters *counters)
{
    if (counters->lost_allocations)
        message_print("rec",
                      "warning: %" PRIu64 " sampled allocation%s or free%s could not be recorded, "
                      "beside %" PRIu64 " that were; the heap's figures may be off",
                      counters->lost_allocations, plural(counters->lost_allocations, "s"),
                      plural(counters->lost_allocations, "s"), counters->allocations);
}

static bool is_too_short(const struct options *options, const struct writer_totals *totals)
{
    return totals->duration_ns < FEW_SAMPLES * options->sampler.period_ns &&
           !options->sampler.is_once;
}

bool summary_failed_at_once(const struct os_exit *exit, const struct writer_totals *totals)
{
    bool has_failed = exit->code || (exit->signal && exit->signal != SIGINT);
    return has_failed && totals->duration_ns < AT_ONCE_NS;
}

/* Says why, if the recording is not worth looking at. */
static bool explain_useless(const struct options *options, const struct os_exit *exit,
                            const struct writer_totals *totals)
{
    double seconds = (double)totals->duration_ns / NS_PER_S;
    if (summary_failed_at_once(exit, totals))
        message_print("rec", "the command %s %u after only %.2f s, so there is little to see",
                      exit->signal ? "was killed by signal" : "failed with status",
                      exit->signal ? (unsigned)exit->signal : exit->code, seconds);
    else if (totals->snapshots)
        return false;
    else if (is_too_short(options, totals))
        message_print("rec", "no samples were taken in %.3f s: " MORE_SAMPLES, seconds);
    else
        message_print("rec", "no samples were taken in %.2f s%s", seconds,
                      options->sampler.records_idle
                          ? ""
                          : ": leave out --no-idle to see what the program waits for");
    return true;
}

static void print_next_step(const struct options *options, bool has_allocations,
                            const struct writer_totals *totals)
{
    AUTO_BUFFER struct buffer command = {0};
    buffer_printf(&command, "%sconv%s", options->has_long_name ? "rawprof-" : "",
                  options->sampler.is_once ? " --to stacks" : "");
    if (strcmp(totals->last_path, DEFAULT_OUTPUT) != 0) {
        buffer_put_string(&command, totals->last_path[0] == '-' ? " ./" : " ");
        text_put_shell_word(&command, totals->last_path);
    }
    if (has_allocations && options->writer.rotate_ns)
        message_print("rec",
                      "each file has its own peak of memory: for the run's, give conv all of them");
    message_print("rec", "to see %s, type next: %s",
                  options->sampler.is_once ? "the stacks"
                  : has_allocations        ? "where the time and the memory went"
                                           : "where the time went",
                  buffer_string(&command));
}

void summary_print(const struct options *options, const struct channel *channel,
                   const struct writer_totals *totals)
{
    print_harm(&channel->counters);
    print_lost_allocations(&channel->counters);
    if (options->is_quiet) {
        print_slowdown(options, &channel->counters);
        return;
    }
    if (options->is_verbose) {
        print_totals(options, channel, totals);
        print_counters(&channel->counters, totals);
        print_cost(&channel->counters);
    }
    if (explain_useless(options, &channel->exit, totals))
        return;
    if (!options->is_verbose)
        print_totals(options, channel, totals);
    print_file(options, channel, totals);
    print_slowdown(options, &channel->counters);
    print_flaws(&channel->counters, totals);
    if (is_too_short(options, totals))
        message_print("rec", "warning: so few samples give only rough figures: " MORE_SAMPLES);
    if (!options_write_to_stdout(options) && !options->wants_report)
        print_next_step(options, channel->counters.allocations != 0, totals);
}
