#include "recorder/summary.h"

#include <inttypes.h>

#include "formats/base/duration.h"
#include "formats/base/message.h"
#include "formats/base/text.h"

/* Missing more rounds than one in this many is worth a line of its own. */
#define NOTABLE_PARTS 20
#define TROUBLED_PARTS 100

/* A run mostly waited if the time that its threads ran, or were ready to, is under one part in this
 * many of its length. */
#define WAITED_PARTS 2

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void put_size(struct buffer *line, uint64_t bytes)
{
    if (bytes < 1000000)
        buffer_printf(line, "%.1f kB", (double)bytes / 1e3);
    else
        buffer_printf(line, "%.1f MB", (double)bytes / 1e6);
}

static void print_totals(const struct channel *channel, const struct writer_totals *totals)
{
    AUTO_BUFFER struct buffer size = {0};
    put_size(&size, totals->bytes);
    message_print("rec",
                  "%" PRIu64 " sample%s of %" PRIu64 " thread%s in %" PRIu64
                  " process%s over %.2f s (%.2f s of CPU), capture %s, %s",
                  totals->snapshots, plural(totals->snapshots, "s"), totals->threads,
                  plural(totals->threads, "s"), totals->processes, plural(totals->processes, "es"),
                  (double)totals->duration_ns / NS_PER_S, (double)totals->cpu_ns / NS_PER_S,
                  channel->capture, buffer_string(&size));
}

static void print_flaws(const struct sampler_counters *counters, const struct writer_totals *totals)
{
    const struct {
        uint64_t count;
        const char *what;
    } flaws[] = {
        {counters->late, "late (rec was busy or had no core)"},
        {counters->lost, "lost (the output was too slow)"},
        {counters->torn, "torn (dropped: Python was changing its frames)"},
        {counters->unusable, "dropped (copied too early to be checked)"},
        {totals->unwind_failed, "cut short (no unwind rule)"},
        {totals->truncated, "truncated (too deep)"},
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
    uint64_t wanted = counters->stops + counters->spared;
    double rate = (double)NS_PER_S / (double)options->sampler.period_ns;
    if (counters->spared * NOTABLE_PARTS > wanted)
        message_print("rec",
                      "slowed down to about %.0f Hz, so as to hold no thread for over a quarter of "
                      "its time; samples are weighted accordingly",
                      rate * (double)counters->stops / (double)(wanted + counters->late));
}

static void print_next_step(const struct options *options, const struct writer_totals *totals)
{
    if (strcmp(options->writer.path, "-") == 0 || !totals->last_path)
        return;
    bool waited =
        options->sampler.records_idle && !options->sampler.is_once &&
        totals->snapshots > totals->running_snapshots &&
        MAX_OF(totals->cpu_ns, totals->running_wall_ns) * WAITED_PARTS < totals->duration_ns;
    AUTO_BUFFER struct buffer path = {0};
    if (totals->last_path[0] == '-')
        buffer_put_string(&path, "./");
    text_put_shell_word(&path, totals->last_path);
    message_print("rec", "%snext: %sconv --to %s%s %s", waited ? "the program mostly waited; " : "",
                  options->has_long_name ? "rawprof-" : "",
                  options->sampler.is_once ? "stacks" : "top", waited ? " --mode wall" : "",
                  buffer_string(&path));
}

void summary_print(const struct options *options, const struct channel *channel,
                   const struct writer_totals *totals)
{
    if (!options->is_quiet) {
        print_totals(channel, totals);
        print_flaws(&channel->counters, totals);
        print_cost(&channel->counters);
    }
    print_slowdown(options, &channel->counters);
    if (!options->is_quiet)
        print_next_step(options, totals);
}
