/* Every thread's last stack, innermost frame first. Threads that stand alike are shown once. */
#include "formats/base/duration.h"
#include "formats/export/export.h"
#include "formats/export/hang.h"
#include "formats/export/heap_lists.h"
#include "formats/export/task_tree.h"
#include "formats/profile/label.h"
#include "formats/profile/source.h"
#include "formats/raw/sample_state.h"

/* A thread that goes unseen for this long, and a few periods, has probably ended. */
#define STALE_NS (100 * NS_PER_MS)

/* Entries are sorted by the fields in this order. */
struct entry {
    uint32_t process;
    uint32_t is_stale;
    uint32_t idleness; /* The bits of its state, inverted. */
    uint32_t stack;
    uint32_t variables; /* The thread, if it has any. */
    uint32_t wait;      /* The id of its words. */
    uint32_t thread;
};

/* How many of those fields are equal in entries that share each of these. */
enum {
    SAME_STACK = 5,
    SAME_HEADING,
    SAME_THREAD,
};

struct listing {
    VECTOR(struct entry) entries;
    struct interner waits;
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->entries);
    interner_deinit(&listing->waits);
}

static int compare_fields(const struct entry *a, const struct entry *b, size_t count)
{
    const uint32_t left[] = {a->process,   a->is_stale, a->idleness, a->stack,
                             a->variables, a->wait,     a->thread};
    const uint32_t right[] = {b->process,   b->is_stale, b->idleness, b->stack,
                              b->variables, b->wait,     b->thread};
    for (size_t i = 0; i < count; i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static int compare_entries(const void *first, const void *second)
{
    return compare_fields(first, second, SAME_THREAD);
}

/* The first entry from `first` on that differs from it in one of so many fields. */
static size_t end_of_group(const struct listing *listing, size_t first, size_t fields)
{
    const struct entry *entries = listing->entries.items;
    size_t end = first;
    while (end < listing->entries.count && !compare_fields(&entries[first], &entries[end], fields))
        end++;
    return end;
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
                        const char *wait, struct sink *sink)
{
    struct buffer *out = &sink->out;
    uint32_t state = ~group->idleness;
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
    buffer_printf(out, "%s%s\n", *wait ? "; " : "", wait);
}

static void put_source(const struct profile *profile, uint32_t frame, struct sink *sink)
{
    struct profile_frame place = profile_frame(profile, frame);
    const char *text = source_line(profile, place.file, place.line);
    if (!text || profile_note(profile, frame).provenance != PROVENANCE_OWN)
        return;
    sink_style(sink, STYLE_BOLD);
    buffer_printf(&sink->out, "      > %s", text + strspn(text, " "));
    sink_style(sink, STYLE_PLAIN);
    buffer_put_u8(&sink->out, '\n');
}

/* Takes them from the sighting's, along with those of the hidden frames before this one. */
static void put_variables(const struct profile *profile, uint32_t frame, struct sighting *rest,
                          struct buffer *out)
{
    const struct profile_variable *all = profile->variables.items;
    uint32_t end = rest->first_variable + rest->variable_count;
    uint32_t at = rest->first_variable;
    while (at < end && all[at].frame != frame)
        at++;
    if (at == end)
        return;
    for (at++; at < end && !all[at].frame; at++)
        buffer_printf(out, "        %s = %s\n", profile_text(profile, all[at].name),
                      profile_text(profile, all[at].value));
    rest->first_variable = at;
    rest->variable_count = end - at;
}

static void put_stack(const struct profile *profile, struct sighting sighting, struct sink *sink)
{
    for (uint32_t stack = sighting.stack; stack != TREE_ROOT;
         stack = profile->stacks.nodes.items[stack].parent) {
        uint32_t frame = profile->stacks.nodes.items[stack].item;
        buffer_put_string(&sink->out, "    ");
        if (category_of(profile, frame) != CATEGORY_PYTHON)
            sink_style(sink, STYLE_CYAN);
        label_put_frame(&sink->out, profile, frame);
        sink_style(sink, STYLE_PLAIN);
        buffer_put_u8(&sink->out, '\n');
        put_source(profile, frame, sink);
        if (category_of(profile, frame) == CATEGORY_PYTHON)
            put_variables(profile, frame, &sighting, &sink->out);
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

/* False when out of memory. */
static bool list_threads(const struct hang *hang, struct listing *listing)
{
    const struct profile *profile = hang->profile;
    int64_t last_ns = profile->until_ns;
    vector_for_each (sighting, &profile->sightings)
        last_ns = sighting->stack ? MAX_OF(last_ns, sighting->time_ns) : last_ns;

    CLEANUP(map_deinit) struct map holders = {0};
    if (!find_gil_holders(profile, &holders))
        return false;
    AUTO_BUFFER struct buffer wait = {0};
    for (uint32_t thread = 0; thread < profile->sightings.count; thread++) {
        struct sighting sighting = profile->sightings.items[thread];
        /* Thread 0 only holds the CPU time of threads that were never seen. */
        if (!sighting.stack || !profile_thread(profile, thread).tid)
            continue;
        const uint64_t *holder = map_find(&holders, profile_thread(profile, thread).process);
        if (!holder || *holder != thread)
            sighting.state &= ~(uint32_t)SAMPLE_HOLDS_GIL;
        buffer_clear(&wait);
        hang_put_wait(hang, thread, &wait);
        /* A snapshot of many threads takes a while. */
        bool is_current = sighting.wait.is_inspected && profile->recording_count == 1;
        struct entry entry = {
            .process = profile_thread(profile, thread).process,
            .is_stale = !is_current && (uint64_t)last_ns - (uint64_t)sighting.time_ns >
                                           STALE_NS + 3 * profile->period_ns,
            .idleness = ~(sighting.state & (SAMPLE_RUNNING | SAMPLE_HOLDS_GIL)),
            .stack = sighting.stack,
            .variables = sighting.variable_count ? thread : 0,
            .wait = interner_add_string(&listing->waits, buffer_string(&wait)),
            .thread = thread,
        };
        if (entry.wait == INTERNER_NONE || !vector_append(&listing->entries, entry))
            return false;
    }
    vector_sort(&listing->entries, compare_entries);
    return !wait.failed;
}

/* Threads with one stack have a heading for each thing that they wait for. */
static void put_headings(const struct profile *profile, const struct listing *listing, size_t first,
                         size_t end, struct sink *sink)
{
    buffer_put_u8(&sink->out, '\n');
    for (size_t next; first < end; first = next) {
        const struct entry *group = &listing->entries.items[first];
        next = end_of_group(listing, first, SAME_HEADING);
        put_threads(profile, group, next - first, interner_get(&listing->waits, group->wait), sink);
    }
}

struct error *stacks_write(const struct profile *profile, struct sink *sink)
{
    if (mode_counts_bytes(profile->mode))
        return heap_stacks_write(profile, sink);
    CLEANUP(hang_deinit) struct hang hang;
    CLEANUP(listing_deinit) struct listing listing = {.entries = {0}};
    struct error *error = hang_init(&hang, profile);
    if (error)
        return error;
    if (!list_threads(&hang, &listing))
        return error_no_memory();

    hang_put_deadlocks(&hang, sink);
    for (size_t first = 0, end; first < listing.entries.count && sink_drain(sink); first = end) {
        const struct entry *group = &listing.entries.items[first];
        end = end_of_group(&listing, first, SAME_STACK);
        if (first == 0 || group[-1].process != group->process) {
            buffer_put_string(&sink->out, first ? "\n" : "");
            put_process(profile, group->process, sink);
        }
        put_headings(profile, &listing, first, end, sink);
        put_stack(profile, profile->sightings.items[group->thread], sink);
        if (end == listing.entries.count || listing.entries.items[end].process != group->process)
            task_tree_put(profile, group->process, sink);
    }
    return NULL;
}
