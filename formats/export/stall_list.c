/* The stalls, one a line, worst first. */
#include "formats/export/export.h"
#include "formats/export/heap_lists.h"
#include "formats/export/screen.h"
#include "formats/profile/estimate.h"
#include "formats/profile/stalls.h"

enum {
    THREAD_WIDTH = 22,
};

static void put_stall(struct sink *sink, const struct profile *profile, const struct stall *stall)
{
    uint64_t period_ns = profile->longest_period_ns[false];
    struct profile_thread thread = profile_thread(profile, stall->thread);
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&name, "%u %s", thread.tid, profile_text(profile, thread.name));
    buffer_printf(&line, "%8s %7s  ",
                  estimate_time_within((uint64_t)MAX_OF(stall->start_ns, 0), period_ns).text,
                  estimate_time_within(stall->length_ns, period_ns).text);
    const char *text = buffer_string(&name);
    screen_put_cut(&line, text, sink->columns ? THREAD_WIDTH : SIZE_MAX);
    buffer_printf(&line, "%*s  ", (int)(THREAD_WIDTH - MIN_OF(screen_width(text), THREAD_WIDTH)),
                  "");
    label_put_frame(&line, profile, stall->frame);
    screen_print(sink, STYLE_PLAIN, "%s, %s", buffer_string(&line),
                 activity_describe(stall->activity));
    sink->out.failed |= name.failed || line.failed;
}

struct error *stall_list_write(const struct profile *profile, struct sink *sink)
{
    if (mode_counts_bytes(profile->mode))
        return heap_largest_write(profile, sink);
    AUTO_VECTOR stall_vector stalls = {0};
    struct error *error = stalls_find(profile, &stalls);
    if (error)
        return error;
    if (stalls.count == 0) {
        screen_print(sink, STYLE_PLAIN,
                     "No stalls: no stretch is far longer than is usual for its thread.");
        return NULL;
    }
    screen_print(sink, STYLE_REVERSE, "%8s %7s  %-*s  %s", "Start", "Length", THREAD_WIDTH,
                 "Thread", "Where");
    size_t shown = MIN_OF(stalls.count, sink->limit ? sink->limit : SIZE_MAX);
    for (size_t i = 0; i < shown && sink_drain(sink); i++)
        put_stall(sink, profile, &stalls.items[i]);
    if (shown < stalls.count)
        screen_print(sink, STYLE_FAINT, "and %zu more", stalls.count - shown);
    return NULL;
}
