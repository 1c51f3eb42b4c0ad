#include "formats/profile/profile.h"

struct error *profile_init(struct profile *profile, enum profile_mode mode)
{
    *profile = (struct profile){.mode = mode};
    profile_add_text(profile, "");
    profile_add(profile, modules, &(struct profile_module){0});
    profile_add(profile, functions, &(struct profile_function){0});
    profile_add(profile, frames, &(struct profile_frame){0});
    profile_add(profile, processes, &(struct profile_process){0});
    profile_add_thread(profile, (struct profile_thread){0});
    profile_add(profile, origins, &(struct profile_origin){0});
    profile_add(profile, tags, &(struct profile_tag){0});
    profile->truncation_frame = profile_add_marker(profile, "[truncated]");
    if (!tree_init(&profile->stacks) || !tree_init(&profile->tag_sets) ||
        !tree_init(&profile->totals) || !vector_resize(&profile->costs, 1))
        return error_no_memory();
    return profile_error(profile);
}

void profile_deinit(struct profile *profile)
{
    interner_deinit(&profile->strings);
    interner_deinit(&profile->modules);
    interner_deinit(&profile->functions);
    vector_deinit(&profile->notes);
    interner_deinit(&profile->frames);
    vector_deinit(&profile->is_focused);
    interner_deinit(&profile->processes);
    interner_deinit(&profile->threads);
    vector_deinit(&profile->thread_names);
    interner_deinit(&profile->origins);
    interner_deinit(&profile->tags);
    tree_deinit(&profile->stacks);
    tree_deinit(&profile->tag_sets);
    tree_deinit(&profile->totals);
    vector_deinit(&profile->costs);
    timeline_deinit(&profile->timeline);
    timeline_deinit(&profile->task_timeline);
    vector_deinit(&profile->task_sightings);
    vector_deinit(&profile->sightings);
    vector_deinit(&profile->variables);
    map_deinit(&profile->source);
    resident_deinit(&profile->resident);
    heap_deinit(&profile->heaps[false]);
    heap_deinit(&profile->heaps[true]);
}

struct error *profile_error(const struct profile *profile)
{
    bool failed = profile->failed || profile->stacks.failed || profile->tag_sets.failed ||
                  profile->totals.failed;
    return failed ? error_no_memory() : NULL;
}

uint32_t profile_intern(struct profile *profile, struct interner *table, const void *record,
                        size_t size)
{
    uint32_t id = interner_add(table, record, size);
    profile->failed |= id == INTERNER_NONE;
    return id == INTERNER_NONE ? 0 : id;
}

uint32_t profile_add_text(struct profile *profile, const char *text)
{
    return profile_intern(profile, &profile->strings, text, strlen(text));
}

uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread)
{
    struct profile_thread nameless = {thread.process, thread.tid, 0, thread.lane};
    uint32_t id = profile_add(profile, threads, &nameless);
    if (!vector_resize(&profile->thread_names, interner_count(&profile->threads)) ||
        profile->failed) {
        profile->failed = true;
        return 0;
    }
    profile->thread_names.items[id] = thread.name;
    return id;
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
    struct profile_function function = {
        .kind = FUNCTION_MARKER,
        .name = profile_add_text(profile, name),
    };
    struct profile_frame frame = {.function = profile_add(profile, functions, &function)};
    return profile_add(profile, frames, &frame);
}

void profile_add_note(struct profile *profile, uint32_t function, struct function_note note)
{
    if (function >= profile->notes.count && !vector_resize(&profile->notes, function + 1))
        profile->failed = true;
    else if (function && note.provenance >= profile->notes.items[function].provenance)
        profile->notes.items[function] = note;
}

static void add_cost(struct cost *sum, const struct cost *cost)
{
    sum->snapshots += cost->snapshots;
    sum->cpu_ns += cost->cpu_ns;
    sum->wall_ns += cost->wall_ns;
    sum->variance += cost->variance;
}

struct error *profile_add_charges(struct profile *profile, const struct charge *charges,
                                  size_t count, bool is_base)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t total = tree_guess_child(&profile->totals, charges[i].stack, charges[i].origin);
        __builtin_prefetch(&profile->totals.nodes.items[total]);
        __builtin_prefetch(&profile->costs.items[total]);
    }
    struct cost *sum = is_base ? &profile->base_sum : &profile->sum;
    for (size_t i = 0; i < count; i++) {
        uint32_t total = tree_child(&profile->totals, charges[i].stack, charges[i].origin);
        if (total >= profile->costs.count && !vector_resize(&profile->costs, total + 1))
            return error_no_memory();
        add_cost(&profile->costs.items[total], &charges[i].cost);
        add_cost(sum, &charges[i].cost);
        if (sum->cpu_ns > INT64_MAX || sum->wall_ns > INT64_MAX)
            return error_new("the samples add up to over 292 years, which no format holds");
    }
    return NULL;
}

#define DEFINE_GETTER(record, table)                                        \
    struct record record(const struct profile *profile, uint32_t id)        \
    {                                                                       \
        struct record result;                                               \
        memcpy(&result, interner_get(&profile->table, id), sizeof(result)); \
        return result;                                                      \
    }

DEFINE_GETTER(profile_module, modules)
DEFINE_GETTER(profile_function, functions)
DEFINE_GETTER(profile_frame, frames)
DEFINE_GETTER(profile_process, processes)
DEFINE_GETTER(profile_origin, origins)
DEFINE_GETTER(profile_tag, tags)

struct profile_thread profile_thread(const struct profile *profile, uint32_t id)
{
    struct profile_thread thread;
    memcpy(&thread, interner_get(&profile->threads, id), sizeof(thread));
    thread.name = profile->thread_names.items[id];
    return thread;
}

struct profile_total profile_total(const struct profile *profile, size_t position)
{
    struct tree_node key = profile->totals.nodes.items[position + 1];
    return (struct profile_total){
        .stack = key.parent,
        .origin = profile_origin(profile, key.item),
        .cost = &profile->costs.items[position + 1],
    };
}

struct function_note profile_note(const struct profile *profile, uint32_t frame)
{
    uint32_t function = profile_frame(profile, frame).function;
    return function < profile->notes.count ? profile->notes.items[function]
                                           : (struct function_note){0};
}

uint32_t profile_stack_package(const struct profile *profile, uint32_t stack)
{
    uint32_t installed = 0;
    uint32_t python = 0;
    uint32_t native = 0;
    for (; stack != TREE_ROOT; stack = profile->stacks.nodes.items[stack].parent) {
        uint32_t frame = profile->stacks.nodes.items[stack].item;
        struct function_note note = profile_note(profile, frame);
        uint32_t function = profile_frame(profile, frame).function;
        bool is_python = profile_function(profile, function).kind == FUNCTION_PYTHON;
        /* A greenlet's entry, at the root, says nothing of the Python that it runs. */
        bool is_entry =
            !is_python && installed && profile->stacks.nodes.items[stack].parent == TREE_ROOT;
        if (note.provenance != PROVENANCE_RUNTIME)
            installed = is_entry ? installed : note.package;
        else if (is_python)
            python = python ? python : note.package;
        else if (note.package)
            native = note.package;
    }
    return installed ? installed : python ? python : native;
}

bool profile_total_counts(const struct profile *profile, struct profile_total total)
{
    struct activity activity = total.origin.activity;
    return profile->mode == MODE_CPU ? activity_is_running(activity)
                                     : activity.kind != ACTIVITY_IDLE;
}

uint64_t profile_total_time(const struct profile *profile, struct profile_total total)
{
    return profile_total_counts(profile, total) ? profile_time(profile, total.cost) : 0;
}

uint64_t profile_total_span(const struct profile *profile, struct profile_total total)
{
    return activity_is_running(total.origin.activity) ? profile_time(profile, total.cost)
                                                      : total.cost->wall_ns;
}

uint64_t profile_total_samples(const struct profile *profile, struct profile_total total)
{
    enum activity_kind kind = total.origin.activity.kind;
    if (kind != ACTIVITY_GIL && kind != ACTIVITY_BLOCKED && kind != ACTIVITY_IDLE)
        return total.cost->snapshots;
    uint64_t period_ns = profile->longest_period_ns[total.origin.is_base];
    return MAX_OF((total.cost->wall_ns + period_ns / 2) / period_ns, 1);
}

struct profile_sums profile_sum_up(const struct profile *profile)
{
    struct profile_sums sums = {0};
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        if (total.origin.is_base)
            continue;
        struct activity activity = total.origin.activity;
        uint64_t span_ns = profile_total_span(profile, total);
        uint64_t samples = profile_total_samples(profile, total);
        sums.span_ns[activity.kind] += span_ns;
        sums.samples_of[activity.kind] += samples;
        if (activity_is_running(activity)) {
            sums.running_ns += span_ns;
            sums.running_samples += samples;
        }
        if (profile_total_counts(profile, total)) {
            sums.time_ns += span_ns;
            sums.samples += samples;
        }
    }
    return sums;
}
