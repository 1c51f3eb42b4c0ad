/* One walk over the tree of stacks. A call adds to its function's total unless a caller has. */
#include "formats/profile/function_table.h"

#define NO_ROW UINT32_MAX

struct branch {
    struct function_times times;
    uint32_t first_child;
    uint32_t next_sibling;
};

struct walk {
    struct function_table *table;
    const struct profile *profile;
    enum profile_mode mode;
    struct branch *branches;     /* By stack. */
    uint32_t *number_of_frame;   /* Its row plus 1. */
    VECTOR(uint32_t) open_calls; /* By row. */
    struct buffer label;
};

static void walk_deinit(struct walk *walk)
{
    free(walk->branches);
    free(walk->number_of_frame);
    vector_deinit(&walk->open_calls);
    buffer_deinit(&walk->label);
}

void function_table_deinit(struct function_table *table)
{
    interner_deinit(&table->labels);
    vector_deinit(&table->rows);
}

static void add_callees(struct function_times *sum, const struct function_times *times)
{
    sum->total_ns += times->total_ns;
    sum->samples += times->samples;
    sum->native_ns += times->native_ns;
    sum->waiting_ns += times->waiting_ns;
    sum->variance += times->variance;
}

static void add_total(struct walk *walk, struct profile_total total)
{
    struct activity activity = total.origin.activity;
    if (walk->mode == MODE_GIL && !(activity.marks & MARK_HOLDS_GIL))
        return;
    if (activity.kind == ACTIVITY_IDLE) {
        walk->table->idle_ns += total.origin.is_base ? 0 : total.cost->wall_ns;
        return;
    }
    bool is_running = activity_is_running(activity);
    uint64_t ns = walk->mode == MODE_CPU ? total.cost->cpu_ns : total.cost->wall_ns;
    struct function_times added = {
        .total_ns = ns,
        .samples =
            is_running || walk->mode != MODE_CPU ? profile_total_samples(walk->profile, total) : 0,
        .native_ns = is_running && activity.kind != ACTIVITY_PYTHON ? ns : 0,
        .waiting_ns = is_running ? 0 : total.cost->wall_ns,
        .variance = total.cost->variance,
    };
    walk->branches[total.stack].times.self_variance += added.variance;
    walk->branches[total.stack].times.self_ns += ns;
    add_callees(&walk->branches[total.stack].times, &added);
}

static void sum_and_link(struct walk *walk, bool is_base)
{
    const struct profile *profile = walk->profile;
    memset(walk->branches, 0, profile->stacks.nodes.count * sizeof(struct branch));
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        if (total.origin.is_base == is_base)
            add_total(walk, total);
    }
    for (uint32_t stack = (uint32_t)profile->stacks.nodes.count - 1; stack != TREE_ROOT; stack--) {
        struct branch *branch = &walk->branches[stack];
        struct branch *parent = &walk->branches[profile->stacks.nodes.items[stack].parent];
        if (!branch->times.total_ns && !branch->times.waiting_ns && !branch->times.samples)
            continue;
        add_callees(&parent->times, &branch->times);
        branch->next_sibling = parent->first_child;
        parent->first_child = stack;
    }
    add_callees(&walk->table->sums[is_base], &walk->branches[TREE_ROOT].times);
}

/* NO_ROW when out of memory. */
static uint32_t row_of(struct walk *walk, uint32_t stack)
{
    const struct profile *profile = walk->profile;
    struct function_table *table = walk->table;
    uint32_t frame = profile->stacks.nodes.items[stack].item;
    if (walk->number_of_frame[frame])
        return walk->number_of_frame[frame] - 1;

    uint32_t line = profile_frame(profile, frame).line;
    buffer_clear(&walk->label);
    if (table->is_by_line && line)
        buffer_printf(&walk->label, "%s:%u", label_place(profile, frame), line);
    else if (table->is_by_line)
        label_put_frame(&walk->label, profile, frame);
    else
        label_put_function(&walk->label, profile, frame);
    uint32_t row = interner_add_string(&table->labels, buffer_string(&walk->label));
    struct function_row added = {
        .label = row, .frame = frame, .category = category_of(profile, frame)};
    if (walk->label.failed || row == INTERNER_NONE ||
        (row == table->rows.count && !vector_append(&table->rows, added)) ||
        !vector_resize(&walk->open_calls, table->rows.count))
        return NO_ROW;
    walk->number_of_frame[frame] = row + 1;
    return row;
}

/* Closes the call, and those that end with it. Returns the next to enter, or TREE_ROOT. */
static uint32_t leave(struct walk *walk, uint32_t stack)
{
    for (; stack != TREE_ROOT; stack = walk->profile->stacks.nodes.items[stack].parent) {
        walk->open_calls.items[row_of(walk, stack)]--;
        if (walk->branches[stack].next_sibling)
            return walk->branches[stack].next_sibling;
    }
    return TREE_ROOT;
}

static bool add_side(struct walk *walk, bool is_base)
{
    if (!vector_resize(&walk->open_calls, walk->table->rows.count))
        return false;
    sum_and_link(walk, is_base);
    for (uint32_t stack = walk->branches[TREE_ROOT].first_child; stack != TREE_ROOT;) {
        const struct branch *branch = &walk->branches[stack];
        uint32_t position = row_of(walk, stack);
        if (position == NO_ROW)
            return false;
        struct function_row *row = &walk->table->rows.items[position];
        row->times[is_base].self_ns += branch->times.self_ns;
        row->times[is_base].self_variance += branch->times.self_variance;
        row->recent_ns += (double)branch->times.self_ns;
        if (walk->open_calls.items[position]++ == 0)
            add_callees(&row->times[is_base], &branch->times);
        stack = branch->first_child ? branch->first_child : leave(walk, stack);
    }
    return true;
}

struct error *function_table_add(struct function_table *table, const struct profile *profile,
                                 enum profile_mode mode)
{
    CLEANUP(walk_deinit)
    struct walk walk = {
        .table = table,
        .profile = profile,
        .mode = mode,
        .branches = calloc(profile->stacks.nodes.count, sizeof(struct branch)),
        .number_of_frame = calloc(interner_count(&profile->frames), sizeof(uint32_t)),
    };
    bool ok = walk.branches && walk.number_of_frame && add_side(&walk, false) &&
              (!profile->has_base || add_side(&walk, true));
    return ok ? NULL : error_no_memory();
}

void function_table_fade(struct function_table *table, double factor)
{
    vector_for_each (row, &table->rows)
        row->recent_ns *= factor;
}
