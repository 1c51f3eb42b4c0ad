#include "formats/profile/hotspots.h"

/* Where a stack leaves own code. */
struct border {
    uint32_t line;   /* The innermost own frame, or 0. */
    uint32_t called; /* The frame after it, or 0. */
};

struct finder {
    const struct profile *profile;
    hotspot_vector *hotspots;
    struct border *borders; /* By stack. */
    struct map positions;   /* A file and a line, to a position in `hotspots` plus 1. */
    struct map helper_ns;   /* A position and a frame's function, to time. */
    struct map routine_ns;
    struct map wait_ns;
};

static void finder_deinit(struct finder *finder)
{
    free(finder->borders);
    map_deinit(&finder->positions);
    map_deinit(&finder->helper_ns);
    map_deinit(&finder->routine_ns);
    map_deinit(&finder->wait_ns);
}

static struct profile_function function_of(const struct profile *profile, uint32_t frame)
{
    return profile_function(profile, profile_frame(profile, frame).function);
}

bool hotspot_is_own_line(const struct profile *profile, uint32_t frame)
{
    return profile_note(profile, frame).provenance == PROVENANCE_OWN &&
           (profile_frame(profile, frame).line ||
            function_of(profile, frame).kind == FUNCTION_PYTHON);
}

/* A decorator's inner function says less than what it goes on to call. */
static bool is_wrapper(const struct profile *profile, uint32_t frame)
{
    static const char *const names[] = {"wrapper", "wrapped", "wrap", "inner", "decorated"};
    const char *name = profile_text(profile, function_of(profile, frame).name);
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (strcmp(dot ? dot + 1 : name, names[i]) == 0)
            return true;
    }
    return false;
}

/* A file and a line. Without lines a function is a place, and the top bit keeps the two apart. */
static uint64_t place_of(const struct profile *profile, uint32_t frame_id)
{
    struct profile_frame frame = profile_frame(profile, frame_id);
    return (uint64_t)frame.file << 32 |
           (frame.line ? frame.line & INT32_MAX : frame.function | 1U << 31);
}

static void find_borders(struct finder *finder)
{
    const struct profile *profile = finder->profile;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct tree_node node = profile->stacks.nodes.items[stack];
        struct border border = finder->borders[node.parent];
        struct function_note note = profile_note(profile, node.item);
        bool is_named = note.is_import || note.package;
        if (hotspot_is_own_line(profile, node.item)) {
            /* In `rows.apply(lambda row: ...)` it is `apply` that the line calls. */
            bool is_same_line = place_of(profile, node.item) == place_of(profile, border.line);
            border = (struct border){node.item, is_same_line ? border.called : 0};
        } else if (border.line && is_named && !note.is_dispatch &&
                   (!border.called || is_wrapper(profile, border.called)))
            border.called = node.item;
        finder->borders[stack] = border;
    }
}

/* Null when out of memory. */
static struct hotspot *hotspot_at(struct finder *finder, uint32_t stack)
{
    uint32_t frame_id = finder->borders[stack].line;
    uint32_t package = frame_id ? 0 : profile_stack_package(finder->profile, stack);
    uint64_t key = frame_id ? place_of(finder->profile, frame_id) : package;
    uint64_t *number = map_slot(&finder->positions, key);
    if (!number)
        return NULL;
    if (!*number) {
        if (!vector_append(finder->hotspots, (struct hotspot){frame_id, .package = package}))
            return NULL;
        *number = finder->hotspots->count;
    }
    return &finder->hotspots->items[*number - 1];
}

/* Adds to the time of one of a hotspot's items, and returns the sum. 0 when out of memory. */
static uint64_t add_to(const struct finder *finder, struct map *sums, const struct hotspot *hotspot,
                       uint32_t item, uint64_t ns)
{
    uint64_t *sum = map_slot(sums, (uint64_t)(hotspot - finder->hotspots->items) << 32 | item);
    return sum ? *sum += ns : 0;
}

/* Keeps `best` the heaviest functions so far, in order. */
static bool add_helper(const struct finder *finder, struct map *sums, const struct hotspot *hotspot,
                       struct helper added, struct helper *best, size_t count)
{
    uint32_t function = profile_frame(finder->profile, added.frame).function;
    added.time_ns = add_to(finder, sums, hotspot, function, added.time_ns);
    size_t at = 0;
    while (at + 1 < count && profile_frame(finder->profile, best[at].frame).function != function)
        at++;
    if (added.time_ns <= best[at].time_ns)
        return added.time_ns != 0;
    for (; at > 0 && best[at - 1].time_ns < added.time_ns; at--)
        best[at] = best[at - 1];
    best[at] = added;
    return true;
}

static bool add_wait(struct finder *finder, struct hotspot *hotspot, enum wait_kind wait,
                     uint64_t ns)
{
    uint64_t sum_ns = add_to(finder, &finder->wait_ns, hotspot, wait, ns);
    if (sum_ns > add_to(finder, &finder->wait_ns, hotspot, hotspot->wait, 0))
        hotspot->wait = wait;
    return sum_ns != 0;
}

static bool add_total(struct finder *finder, struct profile_total total, uint64_t ns)
{
    const struct profile *profile = finder->profile;
    struct activity activity = total.origin.activity;
    struct hotspot *hotspot = hotspot_at(finder, total.stack);
    if (!hotspot)
        return false;
    hotspot->time_ns += ns;
    hotspot->samples += profile_total_samples(profile, total);
    hotspot->native_ns += activity.kind == ACTIVITY_PYTHON ? 0 : ns;
    hotspot->collecting_ns += activity.marks & MARK_COLLECTING ? ns : 0;

    struct helper called = {finder->borders[total.stack].called, ns};
    struct helper leaf = {profile->stacks.nodes.items[total.stack].item, ns};
    bool is_routine = function_of(profile, leaf.frame).kind != FUNCTION_PYTHON &&
                      profile_note(profile, leaf.frame).package &&
                      !profile_note(profile, leaf.frame).is_dispatch &&
                      !hotspot_is_own_line(profile, leaf.frame);
    return add_wait(finder, hotspot, activity.wait, ns) &&
           (!called.frame || add_helper(finder, &finder->helper_ns, hotspot, called,
                                        hotspot->called, ARRAY_COUNT(hotspot->called))) &&
           (!is_routine ||
            add_helper(finder, &finder->routine_ns, hotspot, leaf, &hotspot->routine, 1));
}

static int compare_heaviest_first(const void *first, const void *second)
{
    const struct hotspot *a = first;
    const struct hotspot *b = second;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? 1 : -1;
    return a->frame != b->frame ? compare_ids(&a->frame, &b->frame)
                                : compare_ids(&a->package, &b->package);
}

struct error *hotspots_find(const struct profile *profile, enum hotspot_measure measure,
                            hotspot_vector *hotspots_ret)
{
    CLEANUP(finder_deinit)
    struct finder finder = {
        .profile = profile,
        .hotspots = hotspots_ret,
        .borders = calloc(profile->stacks.nodes.count, sizeof(struct border)),
    };
    if (!finder.borders)
        return error_no_memory();
    find_borders(&finder);
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        struct activity activity = total.origin.activity;
        bool counts = measure == HOTSPOTS_RUNNING ? activity_is_running(activity)
                                                  : activity.kind == ACTIVITY_BLOCKED;
        uint64_t ns = counts && !total.origin.is_base ? profile_total_span(profile, total) : 0;
        if (ns && !add_total(&finder, total, ns))
            return error_no_memory();
    }
    vector_sort(hotspots_ret, compare_heaviest_first);
    return NULL;
}
