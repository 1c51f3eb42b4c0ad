#include "formats/export/remarks.h"

#include <inttypes.h>

#include "formats/export/screen.h"
#include "formats/profile/estimate.h"

enum {
    /* A cost is large from this fraction of the time on, if it was seen this often. */
    LARGE_SHARE = 10,
    LEAST_SAMPLES = 3,
    ENOUGH_SAMPLES = 30,
    MOST_NAME_WIDTH = 24,
};

struct remarker {
    struct buffer *out;
    const struct profile *profile;
    uint64_t interval_ns;
};

static bool is_large(const struct remarker *remarker, uint64_t part_ns, uint64_t whole_ns)
{
    return part_ns >= whole_ns / LARGE_SHARE && part_ns / LEAST_SAMPLES >= remarker->interval_ns;
}

static struct time_label time_of(const struct remarker *remarker, uint64_t ns)
{
    return estimate_time(ns, ns / remarker->interval_ns);
}

/* The span of the program's totals that have the mark. */
static uint64_t marked_time(const struct profile *profile, enum activity_mark mark)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        struct activity activity = total.origin.activity;
        if (activity.marks & mark && !total.origin.is_base &&
            (activity_is_running(activity) || activity.kind == ACTIVITY_BLOCKED))
            ns += profile_total_span(profile, total);
    }
    return ns;
}

/* The package whose own modules take longest to import, not counting the others that they import.
 */
static uint32_t slowest_import(const struct remarker *remarker, uint64_t *ns_ret)
{
    const struct profile *profile = remarker->profile;
    CLEANUP(map_deinit) struct map sums = {0};
    AUTO_FREE uint32_t *packages = calloc(profile->stacks.nodes.count, sizeof(uint32_t));
    remarker->out->failed |= !packages;
    for (size_t stack = 1; packages && stack < profile->stacks.nodes.count; stack++) {
        struct tree_node node = profile->stacks.nodes.items[stack];
        struct function_note note = profile_note(profile, node.item);
        packages[stack] = note.is_import && note.package ? note.package : packages[node.parent];
    }
    uint32_t slowest = 0;
    *ns_ret = 0;
    for (size_t i = 0; packages && i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        struct activity activity = total.origin.activity;
        if (!packages[total.stack] || total.origin.is_base ||
            !(activity_is_running(activity) || activity.kind == ACTIVITY_BLOCKED))
            continue;
        uint64_t *sum = map_slot(&sums, packages[total.stack]);
        remarker->out->failed |= !sum;
        if (sum && (*sum += profile_total_span(profile, total)) > *ns_ret) {
            slowest = packages[total.stack];
            *ns_ret = *sum;
        }
    }
    return slowest;
}

static void put_imports(const struct remarker *remarker, uint64_t whole_ns)
{
    uint64_t ns = marked_time(remarker->profile, MARK_IMPORTING);
    if (!is_large(remarker, ns, whole_ns))
        return;
    buffer_printf(remarker->out, "Imports take %s", time_of(remarker, ns).text);
    uint64_t package_ns;
    uint32_t package = slowest_import(remarker, &package_ns);
    if (package) {
        buffer_put_string(remarker->out, "; the slowest is ");
        screen_put_cut(remarker->out, profile_text(remarker->profile, package), MOST_NAME_WIDTH);
        buffer_printf(remarker->out, ", with %s", time_of(remarker, package_ns).text);
    }
    buffer_put_string(remarker->out, ".\n");
}

void remarks_put(struct buffer *out, const struct profile *profile, const struct profile_sums *sums)
{
    static const struct {
        enum activity_kind kind;
        const char *before;
        const char *after;
    } shortages[] = {
        {ACTIVITY_GIL, "Threads spend", "waiting for the GIL, so more of them will not help"},
        {ACTIVITY_CORE, "It spends", "waiting for a core: the cores that it may use are busy"},
        {ACTIVITY_THROTTLED, "It spends",
         "waiting for a core, throttled by its container's CPU limit"},
    };
    struct remarker remarker = {out, profile, estimate_interval(profile, false)};
    uint64_t collecting_ns = marked_time(profile, MARK_COLLECTING);
    if (is_large(&remarker, collecting_ns, sums->running_ns))
        buffer_printf(out, "Garbage collection takes %s, which is %s of the running time.\n",
                      time_of(&remarker, collecting_ns).text,
                      estimate_share(collecting_ns, sums->running_ns, 0).text);
    /* Threads that wait side by side add up to more than anybody waited. */
    uint64_t span_ns = (uint64_t)(profile->until_ns - profile->from_ns);
    uint64_t whole_ns = MIN_OF(sums->running_ns + sums->span_ns[ACTIVITY_BLOCKED],
                               MAX_OF(sums->running_ns, span_ns));
    put_imports(&remarker, whole_ns);
    for (size_t i = 0; i < ARRAY_COUNT(shortages); i++) {
        uint64_t ns = sums->span_ns[shortages[i].kind];
        if (is_large(&remarker, ns, whole_ns + ns))
            buffer_printf(out, "%s %s %s.\n", shortages[i].before, time_of(&remarker, ns).text,
                          shortages[i].after);
    }
    uint64_t samples = sums->running_samples + sums->samples_of[ACTIVITY_BLOCKED];
    if (samples && samples < ENOUGH_SAMPLES)
        buffer_printf(out,
                      "With only %" PRIu64
                      " sample%s this is rough: record for longer, or with rec -r 1000.\n",
                      samples, plural(samples));
}
