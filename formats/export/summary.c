/* One screen that answers "why is it slow?". Its lists share the rows by what weighs most. */
#include <inttypes.h>

#include "formats/export/export.h"
#include "formats/export/memory_notes.h"
#include "formats/export/memory_summary.h"
#include "formats/export/pen.h"
#include "formats/export/remarks.h"
#include "formats/export/screen.h"
#include "formats/export/top.h"
#include "formats/profile/estimate.h"
#include "formats/profile/stalls.h"

enum {
    COLUMNS = 80,
    HOTSPOT_ROWS = 2,
    MOST_STALLS = 3,
    MOST_AWAITS = 3,
    FEW_LINES = 3, /* From here on, stalls make room for lines. */
    LEAST_SAMPLES = 3,
    ROOMY_HEADING_ROWS = 5, /* With more, the lists of memory make room for those of time. */
};

#define AWAITS_HEADING "Slowest awaits, summed over tasks"

struct summary {
    const struct profile *profile;
    struct sink *sink;
    struct profile_sums sums;
    hotspot_vector hot;
    hotspot_vector waits;
    hotspot_vector awaits;
    stall_vector stalls;
    size_t stall_count; /* Before the list was cut. */
    struct buffer remarks;
    struct pen pen;
};

static void summary_deinit(struct summary *summary)
{
    summary->sink->out.failed |= summary->remarks.failed;
    vector_deinit(&summary->hot);
    vector_deinit(&summary->waits);
    vector_deinit(&summary->awaits);
    vector_deinit(&summary->stalls);
    buffer_deinit(&summary->remarks);
    pen_deinit(&summary->pen);
}

static void put_title(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    CLEANUP(map_deinit) struct map threads = {0};
    CLEANUP(map_deinit) struct map processes = {0};
    vector_for_each (track, &profile->timeline.tracks) {
        struct profile_thread thread = profile_thread(profile, track->thread);
        struct profile_process process = profile_process(profile, thread.process);
        /* After an exec, the same ids belong to another program of the profile. */
        uint64_t host = (uint64_t)process.host << 32;
        summary->pen.line.failed |= (thread.tid && !map_slot(&threads, host | thread.tid)) ||
                                    !map_slot(&processes, host | process.pid);
    }
    AUTO_BUFFER struct buffer facts = {0};
    buffer_printf(&facts, ": %s, ",
                  label_time((uint64_t)(profile->until_ns - profile->from_ns)).text);
    if (processes.count > 1)
        buffer_printf(&facts, "%zu processes, ", processes.count);
    buffer_printf(&facts, "%zu thread%s", threads.count, plural(threads.count));
    AUTO_BUFFER struct buffer title = {0};
    label_put_title(&title, profile);
    /* The folder of the program says least, and would push its arguments off the line. */
    const char *command = buffer_string(&title);
    for (size_t at = strcspn(command, " "); at-- > 0;) {
        if (command[at] == '/' || command[at] == '\\') {
            command += at + 1;
            break;
        }
    }
    screen_put_cut(&summary->pen.line, command, summary->sink->columns - facts.size);
    buffer_put_string(&summary->pen.line, buffer_string(&facts));
    pen_flush(&summary->pen, STYLE_BOLD);
}

static void put_running(struct summary *summary)
{
    static const char *const places[] = {"Python", "native code", "kernel"};
    const struct profile_sums *sums = &summary->sums;
    buffer_printf(&summary->pen.line, "Running %6s, %" PRIu64 " sample%s",
                  estimate_time(sums->running_ns, sums->running_samples).text,
                  sums->running_samples, plural(sums->running_samples));
    const char *separator = ": ";
    for (enum activity_kind kind = ACTIVITY_PYTHON; kind <= ACTIVITY_KERNEL; kind++) {
        if (!sums->span_ns[kind])
            continue;
        buffer_printf(&summary->pen.line, "%s%s %s", separator,
                      estimate_share(sums->span_ns[kind], sums->running_ns, 0).text, places[kind]);
        separator = ", ";
    }
    pen_flush(&summary->pen, STYLE_PLAIN);
}

static void put_waiting(struct summary *summary)
{
    const uint64_t *span_ns = summary->sums.span_ns;
    const struct {
        uint64_t ns;
        const char *text;
    } parts[] = {
        {span_ns[ACTIVITY_BLOCKED], "blocked"},
        {span_ns[ACTIVITY_GIL], "for the GIL"},
        {span_ns[ACTIVITY_CORE] + span_ns[ACTIVITY_THROTTLED], "for a core"},
    };
    uint64_t interval_ns = estimate_interval(summary->profile, false);
    uint64_t all_ns = parts[0].ns + parts[1].ns + parts[2].ns;
    buffer_printf(&summary->pen.line, "Waiting %6s",
                  estimate_time(all_ns, all_ns / interval_ns).text);
    const char *separator = ": ";
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        /* A shortage that is small is no news. */
        if (!parts[i].ns || (i > 0 && parts[i].ns < (summary->sums.running_ns + all_ns) / 10))
            continue;
        buffer_printf(&summary->pen.line, "%s%s %s", separator,
                      estimate_time(parts[i].ns, parts[i].ns / interval_ns).text, parts[i].text);
        separator = ", ";
    }
    uint64_t idle_ns = span_ns[ACTIVITY_IDLE];
    AUTO_BUFFER struct buffer idle = {0};
    buffer_printf(&idle, " (not counting %s idle)",
                  estimate_time(idle_ns, idle_ns / interval_ns).text);
    if (idle_ns)
        pen_add_if_it_fits(&summary->pen, buffer_string(&idle));
    pen_flush(&summary->pen, STYLE_PLAIN);
}

/* Returns whether the recording says. */
static bool put_resident(struct summary *summary)
{
    struct buffer *line = &summary->pen.line;
    buffer_put_string(line, "Memory  ");
    bool is_known = memory_put_resident(line, summary->profile);
    if (is_known)
        pen_flush(&summary->pen, STYLE_PLAIN);
    line->size = 0;
    return is_known;
}

static void put_hotspot(struct summary *summary, const struct hotspot *hotspot, bool is_wait)
{
    const struct profile_sums *sums = &summary->sums;
    struct buffer *line = &summary->pen.line;
    struct time_label share =
        estimate_share(hotspot->time_ns, sums->running_ns, sums->running_samples);
    buffer_printf(line, "%6s %7s  ", is_wait ? "" : share.text,
                  estimate_time(hotspot->time_ns, hotspot->samples).text);
    pen_add_place(&summary->pen, hotspot);
    pen_flush(&summary->pen, STYLE_PLAIN);

    buffer_printf(line, "%*s%" PRIu64 " sample%s", FIGURES_WIDTH, "", hotspot->samples,
                  plural(hotspot->samples));
    pen_add_function(&summary->pen, hotspot);
    if (is_wait) {
        buffer_printf(line, "; %s", wait_name(hotspot->wait));
        pen_add_waiting_call(&summary->pen, hotspot);
    } else {
        pen_add_work(&summary->pen, hotspot);
    }
    pen_flush(&summary->pen, STYLE_FAINT);
}

static void put_hotspots(struct summary *summary, const char *heading,
                         const hotspot_vector *hotspots)
{
    if (hotspots->count == 0)
        return;
    buffer_put_u8(&summary->sink->out, '\n');
    screen_print(summary->sink, STYLE_BOLD, "%s", heading);
    vector_for_each (hotspot, hotspots)
        put_hotspot(summary, hotspot, hotspots != &summary->hot);
}

static void put_stalls(struct summary *summary)
{
    uint64_t period_ns = summary->profile->longest_period_ns[false];
    if (summary->stalls.count == 0)
        return;
    buffer_put_u8(&summary->sink->out, '\n');
    buffer_put_string(&summary->pen.line, "Worst stalls");
    if (summary->stalls.count < summary->stall_count)
        buffer_printf(&summary->pen.line, ", of %zu", summary->stall_count);
    pen_flush(&summary->pen, STYLE_BOLD);
    vector_for_each (stall, &summary->stalls) {
        buffer_printf(&summary->pen.line, "%14s  ",
                      estimate_time_within(stall->length_ns, period_ns).text);
        label_put_frame(&summary->pen.line, summary->profile, stall->frame);
        buffer_printf(&summary->pen.line, " at %s, %s",
                      estimate_time_within((uint64_t)MAX_OF(stall->start_ns, 0), period_ns).text,
                      activity_describe(stall->activity));
        pen_flush(&summary->pen, STYLE_PLAIN);
    }
}

static void put_next(struct summary *summary)
{
    bool mostly_waits = summary->profile->mode == MODE_CPU &&
                        summary->sums.span_ns[ACTIVITY_BLOCKED] > summary->sums.running_ns;
    AUTO_BUFFER struct buffer options = {0};
    if (summary->profile->heaps[false].blocks.count)
        memory_put_options(&options, summary->profile);
    else if (summary->awaits.count || mostly_waits)
        buffer_printf(&options, " --mode %s", summary->awaits.count ? "task" : "wall");
    pen_put_next(&summary->pen, buffer_string(&options),
                 summary->stall_count ? "tree, stalls, html" : "tree, callers, html");
}

/* How many of the list are large enough to matter. */
static size_t count_large(const hotspot_vector *hotspots, uint64_t least_ns, size_t limit)
{
    size_t count = 0;
    while (count < MIN_OF(hotspots->count, limit) && hotspots->items[count].time_ns >= least_ns &&
           hotspots->items[count].samples >= LEAST_SAMPLES)
        count++;
    return count;
}

static size_t list_rows(size_t count, size_t rows_each)
{
    return count ? LIST_HEADING_ROWS + count * rows_each : 0;
}

/* They say what the event loop waits for, so that wait itself is left out. */
static void cut_awaits(struct summary *summary, uint64_t least_ns, size_t limit)
{
    hotspot_vector *awaits = &summary->awaits;
    if (awaits->count)
        least_ns = MAX_OF(least_ns, awaits->items->time_ns / LEAST_LISTED_SHARE);
    size_t most = summary->profile->heaps[false].blocks.count ? 1 : MOST_AWAITS;
    awaits->count = count_large(awaits, least_ns, MIN_OF(limit, most));
    size_t kept = 0;
    vector_for_each (wait, &summary->waits) {
        if (!awaits->count || wait->wait != WAIT_EVENT_LOOP)
            summary->waits.items[kept++] = *wait;
    }
    summary->waits.count = kept;
}

/* Drops the lightest entries until the lists fit, and the first of each last of all. */
static void cut_lists(struct summary *summary, size_t rows)
{
    const struct profile *profile = summary->profile;
    hotspot_vector *hot = &summary->hot;
    hotspot_vector *waits = &summary->waits;
    size_t limit = summary->sink->limit ? summary->sink->limit : SIZE_MAX;
    uint64_t span_ns = (uint64_t)(profile->until_ns - profile->from_ns);
    uint64_t running_ns = summary->sums.running_ns;
    uint64_t busy_ns =
        MIN_OF(running_ns + summary->sums.span_ns[ACTIVITY_BLOCKED], MAX_OF(running_ns, span_ns));
    cut_awaits(summary, busy_ns / LEAST_LISTED_SHARE, limit);
    rows -= MIN_OF(rows, list_rows(summary->awaits.count, HOTSPOT_ROWS));
    waits->count = count_large(waits, busy_ns / LEAST_LISTED_SHARE, limit);
    /* However few the samples, something is shown. */
    size_t least_count = waits->count + summary->awaits.count ? 0 : MIN_OF(hot->count, 1);
    hot->count = MAX_OF(count_large(hot, busy_ns / LEAST_LISTED_SHARE, limit), least_count);
    summary->stall_count = summary->stalls.count;
    summary->stalls.count = MIN_OF(summary->stalls.count, MIN_OF(limit, MOST_STALLS));
    while (list_rows(hot->count, HOTSPOT_ROWS) + list_rows(waits->count, HOTSPOT_ROWS) +
               list_rows(summary->stalls.count, 1) >
           rows) {
        /* Waits are discounted, since most programs have threads that only wait for others. */
        uint64_t hot_ns = hot->count > 1 ? hot->items[hot->count - 1].time_ns : UINT64_MAX;
        uint64_t wait_ns =
            waits->count > 1 ? waits->items[waits->count - 1].time_ns / waits->count : UINT64_MAX;
        bool can_drop_line = hot_ns != UINT64_MAX || wait_ns != UINT64_MAX;
        bool has_few_lines = hot->count + waits->count <= FEW_LINES;
        if (can_drop_line && !(has_few_lines && summary->stalls.count > 1))
            (hot_ns <= wait_ns ? hot : waits)->count--;
        else if (summary->stalls.count)
            summary->stalls.count--;
        else
            break;
    }
}

static void add_ready_remark(struct summary *summary, uint64_t ready_ns)
{
    uint64_t period_ns = summary->profile->longest_period_ns[false];
    uint64_t all_ns = ready_ns + summary->sums.running_ns;
    vector_for_each (await, &summary->awaits)
        all_ns += await->time_ns;
    if (ready_ns >= all_ns / 10 && ready_ns >= LEAST_SAMPLES * period_ns && period_ns)
        buffer_printf(&summary->remarks,
                      "Tasks spend %s ready to run, while other code keeps their loop busy.\n",
                      estimate_time(ready_ns, ready_ns / period_ns).text);
}

static struct error *write_screen(const struct profile *profile, struct sink *sink)
{
    CLEANUP(summary_deinit)
    struct summary summary = {profile, sink, .sums = profile_sum_up(profile),
                              .pen = {profile, .sink = sink}};
    struct error *error = hotspots_find(profile, HOTSPOTS_RUNNING, &summary.hot);
    if (!error)
        error = hotspots_find(profile, HOTSPOTS_BLOCKED, &summary.waits);
    if (!error)
        error = hotspots_find(profile, HOTSPOTS_AWAITING, &summary.awaits);
    uint64_t ready_ns = 0;
    if (!error)
        error = hotspots_sum_ready(profile, &ready_ns);
    if (!error)
        error = stalls_find(profile, &summary.stalls);
    if (error)
        return error;
    put_title(&summary);
    put_running(&summary);
    put_waiting(&summary);
    size_t rows = 3 + put_resident(&summary);
    /* The samples of awaits are as good a basis as those of waits. */
    vector_for_each (await, &summary.awaits)
        summary.sums.samples_of[ACTIVITY_BLOCKED] += await->samples;
    memory_put_warning(&summary.remarks, profile);
    buffer_put_string(&summary.remarks, summary.remarks.size ? "\n" : "");
    remarks_put(&summary.remarks, profile, &summary.sums);
    add_ready_remark(&summary, ready_ns);
    for (const char *remark = buffer_string(&summary.remarks); *remark; rows++) {
        size_t size = strcspn(remark, "\n");
        screen_print(sink, STYLE_PLAIN, "%.*s", (int)size, remark);
        remark += size + 1;
    }
    error = memory_summary_put_lists(profile, sink,
                                     rows > ROOMY_HEADING_ROWS || summary.awaits.count, &rows);
    if (error)
        return error;
    cut_lists(&summary, SUMMARY_ROWS - MIN_OF(NEXT_ROWS + rows, SUMMARY_ROWS));
    bool leads_with_awaits =
        summary.awaits.count && summary.awaits.items->time_ns > summary.sums.running_ns;
    if (leads_with_awaits)
        put_hotspots(&summary, AWAITS_HEADING, &summary.awaits);
    put_hotspots(&summary, "Hottest lines", &summary.hot);
    if (!leads_with_awaits)
        put_hotspots(&summary, AWAITS_HEADING, &summary.awaits);
    put_hotspots(&summary, "Longest waits", &summary.waits);
    put_stalls(&summary);
    put_next(&summary);
    return NULL;
}

struct error *summary_write(const struct profile *profile, struct sink *sink)
{
    if (profile->is_snapshot)
        return stacks_write(profile, sink);
    /* It has the same size wherever it goes, unless a terminal is wider. */
    sink->columns = MAX_OF(sink->columns, COLUMNS);
    sink->rows = SUMMARY_ROWS + 1;
    if (profile->has_base)
        return top_write(profile, sink);
    return mode_counts_bytes(profile->mode) ? memory_summary_write(profile, sink)
                                            : write_screen(profile, sink);
}
