#include "formats/profile/hotspots.h"

struct finder {
    const struct profile *profile;
    hotspot_vector *hotspots;
    struct hotspot_place *places; /* By stack. */
    struct map positions;         /* A file and a line, to a position in `hotspots` plus 1. */
    struct map helper_ns;         /* A position and a frame's function, to time. */
    struct map routine_ns;
    struct map wait_ns;
    bool failed;
};

static void finder_deinit(struct finder *finder)
{
    free(finder->places);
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

static bool is_built_in(const struct profile *profile, uint32_t frame)
{
    struct function_note note = profile_note(profile, frame);
    return function_of(profile, frame).kind != FUNCTION_PYTHON &&
           note.provenance == PROVENANCE_RUNTIME && !note.is_import;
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

struct hotspot_place *hotspots_place_stacks(const struct profile *profile)
{
    struct hotspot_place *places = calloc(profile->stacks.nodes.count, sizeof(*places));
    for (uint32_t stack = 1; places && stack < profile->stacks.nodes.count; stack++) {
        struct tree_node node = profile->stacks.nodes.items[stack];
        struct hotspot_place place = {places[node.parent].line, places[node.parent].called, 0};
        struct function_note note = profile_note(profile, node.item);
        bool is_named = note.is_import || note.package;
        if (hotspot_is_own_line(profile, node.item)) {
            /*
             * In `rows.apply(lambda row: ...)` it is `apply` that the line calls. But a built-in
             * such as `sum(x * x for ...)` is not to blame for the time of the code that it drives.
             */
            bool keeps_call = place_of(profile, node.item) == place_of(profile, place.line) &&
                              !is_built_in(profile, place.called);
            place = (struct hotspot_place){node.item, keeps_call ? place.called : 0, 0};
        } else if (is_named && !note.is_dispatch) {
            if (place.line && (!place.called || is_wrapper(profile, place.called)))
                place.called = node.item;
            if (note.package && function_of(profile, node.item).kind != FUNCTION_PYTHON)
                place.routine = node.item;
        }
        places[stack] = place;
    }
    return places;
}

/* Null when out of memory. */
static struct hotspot *hotspot_at(struct finder *finder, uint32_t stack)
{
    uint32_t frame_id = finder->places[stack].line;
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
    hotspot->variance += total.cost->variance;
    hotspot->native_ns += activity.kind == ACTIVITY_PYTHON ? 0 : ns;
    hotspot->collecting_ns += activity.marks & MARK_COLLECTING ? ns : 0;
    hotspot->mapped_bytes += activity.marks & MARK_MAPPED ? ns : 0;

    struct helper called = {finder->places[total.stack].called, ns};
    struct helper routine = {finder->places[total.stack].routine, ns};
    return add_wait(finder, hotspot, activity.wait, ns) &&
           (!called.frame || add_helper(finder, &finder->helper_ns, hotspot, called,
                                        hotspot->called, ARRAY_COUNT(hotspot->called))) &&
           (!routine.frame ||
            add_helper(finder, &finder->routine_ns, hotspot, routine, &hotspot->routine, 1));
}

static struct error *visit_tasks(const struct profile *profile, timeline_visitor *visit,
                                 void *context)
{
    const struct timeline *timeline = &profile->task_timeline;
    struct error *error = NULL;
    for (size_t i = 0; !error && i < timeline->tracks.count; i++)
        error = timeline_visit(timeline, &timeline->tracks.items[i], visit, context);
    return error;
}

static bool add_await(void *context, const struct timeline_sample *sample)
{
    struct finder *finder = context;
    struct profile_total total = {sample->stack, profile_origin(finder->profile, sample->origin),
                                  &(struct cost){.wall_ns = sample->wall_ns}};
    struct activity activity = total.origin.activity;
    if (activity.marks & MARK_SUSPENDED && activity.wait != WAIT_TURN && sample->wall_ns &&
        finder->places[sample->stack].line)
        finder->failed |= !add_total(finder, total, sample->wall_ns);
    return !finder->failed;
}

struct ready_sum {
    const struct profile *profile;
    uint64_t ns;
};

static bool add_ready(void *context, const struct timeline_sample *sample)
{
    struct ready_sum *sum = context;
    if (profile_origin(sum->profile, sample->origin).activity.wait == WAIT_TURN)
        sum->ns += sample->wall_ns;
    return true;
}

struct error *hotspots_sum_ready(const struct profile *profile, uint64_t *ns_ret)
{
    struct ready_sum sum = {profile, 0};
    struct error *error = visit_tasks(profile, add_ready, &sum);
    *ns_ret = sum.ns;
    return error;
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
        .places = hotspots_place_stacks(profile),
    };
    if (!finder.places)
        return error_no_memory();
    struct error *error =
        measure == HOTSPOTS_AWAITING ? visit_tasks(profile, add_await, &finder) : NULL;
    if (error || finder.failed)
        return error ? error : error_no_memory();
    for (size_t i = 0; measure != HOTSPOTS_AWAITING && i < profile_total_count(profile); i++) {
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

struct error *hotspots_find_in_heap(const struct profile *profile, enum heap_measure measure,
                                    hotspot_vector *hotspots_ret)
{
    CLEANUP(finder_deinit)
    struct finder finder = {profile, hotspots_ret, .places = hotspots_place_stacks(profile)};
    if (!finder.places)
        return error_no_memory();
    const struct heap *heap = &profile->heaps[false];
    vector_for_each (block, &heap->blocks) {
        if (!heap_counts(heap, block, measure))
            continue;
        struct cost cost = cost_of_block(block);
        struct profile_total total = {block->stack, profile_origin(profile, block->origin), &cost};
        if (!add_total(&finder, total, block->bytes))
            return error_no_memory();
    }
    vector_sort(hotspots_ret, compare_heaviest_first);
    return NULL;
}
