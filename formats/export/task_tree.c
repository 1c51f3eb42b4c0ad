#include "formats/export/task_tree.h"

#include "formats/base/hash.h"
#include "formats/profile/label.h"
#include "formats/raw/sample_state.h"

#define MOST_NAMES 3
#define MOST_DEPTH 256
#define INDENT 4

/* Sorted by these fields, tasks that stand alike under one awaiter are neighbours. */
struct entry {
    uint32_t awaiter;
    uint32_t stack;
    uint64_t shape; /* A hash of its stack, its state, and the shapes of those that it awaits. */
    uint32_t number;
};

struct printer {
    const struct profile *profile;
    struct sink *sink;
    VECTOR(struct entry) entries;
    uint32_t *first_child; /* By number: a position in `entries`, plus 1. */
};

static const struct task_sighting *task_of(const struct printer *printer, uint32_t number)
{
    return &printer->profile->task_sightings.items[number - 1];
}

static const char *state_name(uint32_t state)
{
    if (!(state & SAMPLE_SUSPENDED))
        return state & SAMPLE_RUNNING ? "running" : "blocking its thread";
    return state & SAMPLE_READY ? "ready to run" : "waiting";
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    const uint64_t left[] = {a->awaiter, a->stack, a->shape, a->number};
    const uint64_t right[] = {b->awaiter, b->stack, b->shape, b->number};
    for (size_t i = 0; i < ARRAY_COUNT(left); i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

/* Adds what each task looks like, and where it stands, to the shapes of all its awaiters. */
static void find_shapes(const struct printer *printer, uint64_t *shapes)
{
    vector_for_each (entry, &printer->entries) {
        const char *state = state_name(task_of(printer, entry->number)->state);
        uint64_t hash = hash_bytes(entry->stack, state, strlen(state));
        uint32_t number = entry->number;
        for (uint64_t depth = 1; number && depth < MOST_DEPTH; depth++) {
            shapes[number] += hash_mix(hash, depth);
            number = task_of(printer, number)->awaiter;
        }
    }
}

static void put_group(const struct printer *printer, const struct entry *group, size_t count,
                      int depth)
{
    const struct profile *profile = printer->profile;
    const struct task_sighting *task = task_of(printer, group->number);
    struct buffer *out = &printer->sink->out;
    buffer_printf(out, "%s%*s", depth ? "" : "\n", depth * INDENT, "");
    sink_style(printer->sink, STYLE_BOLD);
    buffer_put_string(out, depth ? "awaits " : "");
    if (count > 1)
        buffer_printf(out, "%zu tasks, %s:", count, state_name(task->state));
    else
        buffer_printf(out, "%s, %s:", depth ? "task" : "Task", state_name(task->state));
    sink_style(printer->sink, STYLE_PLAIN);
    for (size_t i = 0; i < MIN_OF(count, MOST_NAMES); i++)
        buffer_printf(out, "%s \"%s\"", i ? "," : "",
                      profile_text(profile, task_of(printer, group[i].number)->name));
    if (count > MOST_NAMES)
        buffer_printf(out, " and %zu more", count - MOST_NAMES);
    buffer_put_u8(out, '\n');
    uint32_t base = task->awaiter ? task_of(printer, task->awaiter)->stack : TREE_ROOT;
    for (uint32_t stack = task->stack;
         stack != TREE_ROOT && (stack != base || stack == task->stack);
         stack = profile->stacks.nodes.items[stack].parent) {
        buffer_printf(out, "%*s", (depth + 1) * INDENT, "");
        label_put_frame(out, profile, profile->stacks.nodes.items[stack].item);
        buffer_put_u8(out, '\n');
    }
}

static void put_tree(const struct printer *printer)
{
    const struct entry *entries = printer->entries.items;
    /* At each depth, whose tasks are being written, and the position of the next. */
    struct {
        uint32_t awaiter;
        size_t next;
    } levels[MOST_DEPTH] = {{0}};
    for (int depth = 0; depth >= 0 && sink_drain(printer->sink);) {
        size_t first = levels[depth].next;
        size_t end = first;
        while (end < printer->entries.count && entries[end].awaiter == levels[depth].awaiter &&
               entries[end].shape == entries[first].shape)
            end++;
        if (end == first) {
            depth--;
            continue;
        }
        put_group(printer, &entries[first], end - first, depth);
        levels[depth].next = end;
        uint32_t child = printer->first_child[entries[first].number];
        if (child && depth + 1 < MOST_DEPTH) {
            levels[++depth].awaiter = entries[first].number;
            levels[depth].next = child - 1;
        }
    }
}

void task_tree_put(const struct profile *profile, uint32_t process, struct sink *sink)
{
    size_t count = profile->task_sightings.count;
    AUTO_FREE uint64_t *shapes = calloc(count + 1, sizeof(*shapes));
    AUTO_FREE uint32_t *first_child = calloc(count + 1, sizeof(*first_child));
    struct printer printer = {profile, sink, .first_child = first_child};
    bool had_memory = shapes && first_child;
    for (uint32_t number = 1; had_memory && number <= count; number++) {
        const struct task_sighting *task = task_of(&printer, number);
        if (task->process == process)
            had_memory = vector_append(&printer.entries,
                                       (struct entry){task->awaiter, task->stack, 0, number});
    }
    if (had_memory) {
        find_shapes(&printer, shapes);
        vector_for_each (entry, &printer.entries)
            entry->shape = shapes[entry->number];
        vector_sort(&printer.entries, compare_entries);
        for (size_t i = printer.entries.count; i-- > 0;)
            first_child[printer.entries.items[i].awaiter] = (uint32_t)i + 1;
        put_tree(&printer);
    }
    sink->out.failed |= !had_memory;
    vector_deinit(&printer.entries);
}
