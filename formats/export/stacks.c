/* Every thread's last stack, innermost frame first. Threads that stand alike are shown once. */
#include "formats/base/duration.h"
#include "formats/export/export.h"
#include "formats/export/task_tree.h"
#include "formats/profile/label.h"
#include "formats/raw/sample_state.h"

/* A thread that goes unseen for this long, and a few periods, has probably ended. */
#define STALE_NS (100 * NS_PER_MS)

struct entry {
    /* Entries are sorted by the fields in this order, and grouped by the first four. */
    uint32_t process;
    uint32_t is_stale;
    uint32_t idleness; /* The bits of its state, inverted. */
    uint32_t stack;
    uint32_t thread;
};

static int compare_fields(const struct entry *a, const struct entry *b, size_t count)
{
    const uint32_t left[] = {a->process, a->is_stale, a->idleness, a->stack, a->thread};
    const uint32_t right[] = {b->process, b->is_stale, b->idleness, b->stack, b->thread};
    for (size_t i = 0; i < count; i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static int compare_entries(const void *first, const void *second)
{
    return compare_fields(first, second, 5);
}

static void put_process(const struct profile *profile, uint32_t id, struct sink *sink)
{
    struct profile_process process = profile_process(profile, id);
    sink_style(sink, STYLE_BOLD);
    buffer_printf(&sink->out, "Process %u: %s", process.pid,
                  profile_text(profile, process.command));
    sink_style(sink, STYLE_PLAIN);
    if (process.python_version)
        buffer_printf(&sink->out, " (Python %s)", profile_text(profile, process.python_version));
    buffer_put_u8(&sink->out, '\n');
}

static void put_threads(const struct profile *profile, const struct entry *group, size_t count,
                        struct sink *sink)
{
    struct buffer *out = &sink->out;
    uint32_t state = ~group->idleness;
    buffer_put_u8(out, '\n');
    sink_style(sink, STYLE_BOLD);
    if (count > 1)
        buffer_printf(out, "%zu threads, ", count);
    else
        buffer_put_string(out, "Thread, ");
    buffer_printf(out, "%s%s:", state & SAMPLE_RUNNING ? "running" : "waiting",
                  state & SAMPLE_HOLDS_GIL ? ", holds the GIL" : "");
    sink_style(sink, STYLE_PLAIN);
    for (size_t i = 0; i < count; i++) {
        struct profile_thread thread = profile_thread(profile, group[i].thread);
        int64_t time_ns = profile->sightings.items[group[i].thread].time_ns;
        buffer_printf(out, "%s %u \"%s\"", i ? "," : "", thread.tid,
                      profile_text(profile, thread.name));
        if (group->is_stale)
            buffer_printf(out, " (last seen at %s)", label_time((uint64_t)MAX_OF(time_ns, 0)).text);
    }
    buffer_put_u8(out, '\n');
}

static void put_stack(const struct profile *profile, uint32_t stack, struct sink *sink)
{
    for (; stack != TREE_ROOT; stack = profile->stacks.nodes.items[stack].parent) {
        uint32_t frame = profile->stacks.nodes.items[stack].item;
        buffer_put_string(&sink->out, "    ");
        if (category_of(profile, frame) != CATEGORY_PYTHON)
            sink_style(sink, STYLE_CYAN);
        label_put_frame(&sink->out, profile, frame);
        sink_style(sink, STYLE_PLAIN);
        buffer_put_u8(&sink->out, '\n');
    }
}

/*
 * Threads are seen at different instants, and the GIL moves between them. Finds the one that held
 * it last in each process: `holders` maps a process to that thread.
 */
static bool find_gil_holders(const struct profile *profile, struct map *holders)
{
    const struct sighting *sightings = profile->sightings.items;
    for (uint32_t thread = 1; thread < profile->sightings.count; thread++) {
        if (!(sightings[thread].state & SAMPLE_HOLDS_GIL))
            continue;
        uint64_t *holder = map_slot(holders, profile_thread(profile, thread).process);
        if (!holder)
            return false;
        if (!*holder || sightings[thread].time_ns > sightings[*holder].time_ns)
            *holder = thread;
    }
    return true;
}

struct error *stacks_write(const struct profile *profile, struct sink *sink)
{
    int64_t last_ns = profile->until_ns;
    vector_for_each (sighting, &profile->sightings)
        last_ns = sighting->stack ? MAX_OF(last_ns, sighting->time_ns) : last_ns;

    CLEANUP(map_deinit) struct map holders = {0};
    if (!find_gil_holders(profile, &holders))
        return error_no_memory();
    AUTO_VECTOR VECTOR(struct entry) entries = {0};
    for (uint32_t thread = 0; thread < profile->sightings.count; thread++) {
        struct sighting sighting = profile->sightings.items[thread];
        /* Thread 0 only holds the CPU time of threads that were never seen. */
        if (!sighting.stack || !profile_thread(profile, thread).tid)
            continue;
        const uint64_t *holder = map_find(&holders, profile_thread(profile, thread).process);
        if (!holder || *holder != thread)
            sighting.state &= ~(uint32_t)SAMPLE_HOLDS_GIL;
        struct entry entry = {
            .process = profile_thread(profile, thread).process,
            .is_stale =
                (uint64_t)last_ns - (uint64_t)sighting.time_ns > STALE_NS + 3 * profile->period_ns,
            .idleness = ~(sighting.state & (SAMPLE_RUNNING | SAMPLE_HOLDS_GIL)),
            .stack = sighting.stack,
            .thread = thread,
        };
        if (!vector_append(&entries, entry))
            return error_no_memory();
    }
    vector_sort(&entries, compare_entries);

    for (size_t first = 0, end; first < entries.count && sink_drain(sink); first = end) {
        const struct entry *group = &entries.items[first];
        for (end = first; end < entries.count && !compare_fields(group, &entries.items[end], 4);)
            end++;
        if (first == 0 || group[-1].process != group->process) {
            buffer_put_string(&sink->out, first ? "\n" : "");
            put_process(profile, group->process, sink);
        }
        put_threads(profile, group, end - first, sink);
        put_stack(profile, group->stack, sink);
        if (end == entries.count || entries.items[end].process != group->process)
            task_tree_put(profile, group->process, sink);
    }
    return NULL;
}
