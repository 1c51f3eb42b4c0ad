/* The call tree from the roots down, and from the hottest functions up to their callers. */
#include "formats/export/export.h"
#include "formats/export/screen.h"
#include "formats/profile/estimate.h"

enum {
    /* Without --limit, a call is shown if it has this fraction of the time. */
    LEAST_SHARE = 200,
    /* Every stack has a path of its own among the callers, so this bounds the work. */
    MOST_CALLERS = 100,
    /* Deeper calls are not indented further. They say their depth instead. */
    MOST_INDENTS = 40,
    LEAST_NAME_COLUMNS = 30,
};

struct call {
    uint64_t total_ns;
    uint64_t self_ns;
    uint64_t samples;
    uint64_t self_samples;
    double variance; /* Of total_ns, where that is bytes. */
    uint32_t frame;
    uint32_t first_child; /* Of those that are shown, in order. */
    uint32_t next_sibling;
};

struct ranked {
    uint64_t ns;
    uint32_t node;
};

struct graph {
    const struct profile *profile;
    struct sink *sink;
    bool is_upward;
    struct interner labels;
    uint32_t (*label_numbers)[2]; /* By frame, then by has_line: the label plus 1. */
    struct tree tree;             /* Of labels. */
    VECTOR(struct call) calls;    /* By node. */
    struct buffer text;
    bool failed;
};

static void graph_deinit(struct graph *graph)
{
    interner_deinit(&graph->labels);
    free(graph->label_numbers);
    tree_deinit(&graph->tree);
    vector_deinit(&graph->calls);
    buffer_deinit(&graph->text);
}

static uint32_t label_of(struct graph *graph, uint32_t frame, bool has_line)
{
    uint32_t *number = &graph->label_numbers[frame][has_line];
    if (!*number) {
        buffer_clear(&graph->text);
        if (has_line)
            label_put_frame(&graph->text, graph->profile, frame);
        else
            label_put_lineless(&graph->text, graph->profile, frame);
        *number = interner_add_string(&graph->labels, buffer_string(&graph->text)) + 1;
        graph->failed |= graph->text.failed || !*number;
    }
    return *number - 1;
}

static uint32_t add_call(struct graph *graph, uint32_t parent, uint32_t frame, bool has_line)
{
    uint32_t node = tree_child(&graph->tree, parent, label_of(graph, frame, has_line));
    if (node == graph->calls.count && !vector_append(&graph->calls, (struct call){.frame = frame}))
        graph->failed = true;
    return graph->failed ? TREE_ROOT : node;
}

static void charge(struct graph *graph, uint32_t node, struct profile_total total)
{
    const struct profile *profile = graph->profile;
    struct call *call = &graph->calls.items[node];
    call->self_ns += profile_total_time(profile, total);
    call->variance += total.cost->variance;
    call->self_samples +=
        profile_total_counts(profile, total) ? profile_total_samples(profile, total) : 0;
}

static void build_downward(struct graph *graph)
{
    const struct profile *profile = graph->profile;
    AUTO_FREE uint32_t *nodes = calloc(profile->stacks.nodes.count, sizeof(uint32_t));
    graph->failed |= !nodes;
    for (size_t stack = 1; nodes && stack < profile->stacks.nodes.count; stack++) {
        struct tree_node entry = profile->stacks.nodes.items[stack];
        nodes[stack] = add_call(graph, nodes[entry.parent], entry.item, true);
    }
    for (size_t i = 0; nodes && i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        charge(graph, nodes[total.stack], total);
    }
}

static void build_upward(struct graph *graph)
{
    const struct profile *profile = graph->profile;
    const struct tree_node *stacks = profile->stacks.nodes.items;
    /* By stack: its part that ends in its outermost focused frame, or 0. */
    AUTO_FREE uint32_t *focused = calloc(profile->stacks.nodes.count, sizeof(uint32_t));
    graph->failed |= !focused;
    for (uint32_t stack = 1; focused && stack < profile->stacks.nodes.count; stack++) {
        uint32_t frame = stacks[stack].item;
        focused[stack] = focused[stacks[stack].parent];
        if (!focused[stack] && frame < profile->is_focused.count &&
            profile->is_focused.items[frame])
            focused[stack] = stack;
    }
    for (size_t i = 0; focused && i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        if (!profile_total_counts(profile, total))
            continue;
        uint32_t stack = focused[total.stack] ? focused[total.stack] : total.stack;
        uint32_t node = TREE_ROOT;
        for (size_t depth = 0; stack != TREE_ROOT && depth <= MOST_CALLERS; depth++) {
            node = add_call(graph, node, stacks[stack].item, depth > 0);
            stack = stacks[stack].parent;
        }
        if (stack != TREE_ROOT)
            node = add_call(graph, node, profile->truncation_frame, true);
        charge(graph, node, total);
    }
}

static void sum_up(struct graph *graph)
{
    for (size_t node = graph->calls.count; node-- > 0;) {
        struct call *call = &graph->calls.items[node];
        call->total_ns += call->self_ns;
        call->samples += call->self_samples;
        if (node == TREE_ROOT)
            break;
        struct call *parent = &graph->calls.items[graph->tree.nodes.items[node].parent];
        parent->total_ns += call->total_ns;
        parent->samples += call->samples;
        parent->variance += call->variance;
    }
}

/* Among equals, a caller comes before its callees. */
static int compare_heaviest_first(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->ns != b->ns ? (a->ns < b->ns ? 1 : -1) : compare_ids(&a->node, &b->node);
}

/* Links the calls that are shown, and returns how many others have time. */
static size_t choose_calls(struct graph *graph)
{
    struct call *calls = graph->calls.items;
    size_t limit = graph->sink->limit;
    uint64_t least_ns = limit ? 0 : calls[TREE_ROOT].total_ns / LEAST_SHARE;
    size_t count = 0;
    AUTO_VECTOR VECTOR(struct ranked) ranks = {0};
    for (uint32_t node = 1; node < graph->calls.count; node++) {
        count += calls[node].total_ns > 0;
        if (calls[node].total_ns > least_ns)
            graph->failed |= !vector_append(&ranks, (struct ranked){calls[node].total_ns, node});
    }
    vector_sort(&ranks, compare_heaviest_first);
    ranks.count = limit ? MIN_OF(ranks.count, limit) : ranks.count;
    if (graph->sink->order == ORDER_SELF && !graph->is_upward) {
        vector_for_each (rank, &ranks)
            rank->ns = calls[rank->node].self_ns;
        vector_sort(&ranks, compare_heaviest_first);
    }
    for (size_t i = ranks.count; i-- > 0;) {
        uint32_t node = ranks.items[i].node;
        struct call *parent = &calls[graph->tree.nodes.items[node].parent];
        calls[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }
    return count - ranks.count;
}

static void put_call(struct graph *graph, uint32_t node, size_t depth)
{
    struct sink *sink = graph->sink;
    const struct call *call = &graph->calls.items[node];
    const struct call *all = &graph->calls.items[TREE_ROOT];
    enum profile_mode mode = graph->profile->mode;
    size_t start = sink->out.size;
    buffer_printf(&sink->out, "%6s %7s",
                  estimate_share(call->total_ns, all->total_ns, all->samples).text,
                  estimate_amount(mode, call->total_ns, call->samples).text);
    if (!graph->is_upward)
        buffer_printf(&sink->out, " %7s",
                      call->self_ns ? estimate_amount(mode, call->self_ns, call->self_samples).text
                                    : "");
    buffer_printf(&sink->out, " %7s  ", estimate_basis(mode, call->samples, call->variance).text);
    size_t used = sink->out.size - start;
    size_t most = MOST_INDENTS;
    if (sink->columns)
        most = MAX_OF(sink->columns, used + LEAST_NAME_COLUMNS) - used - LEAST_NAME_COLUMNS;
    buffer_printf(&sink->out, "%*s", (int)MIN_OF(depth, most), "");
    if (depth > most)
        buffer_printf(&sink->out, "[%zu] ", depth);
    used = sink->out.size - start;
    sink_style(sink, screen_frame_style(graph->profile, call->frame));
    screen_put_fitted(sink, interner_get(&graph->labels, graph->tree.nodes.items[node].item), used);
    screen_end_line(sink);
}

static void put_calls(struct graph *graph)
{
    const struct call *calls = graph->calls.items;
    size_t depth = 0;
    for (uint32_t node = calls[TREE_ROOT].first_child; node && sink_drain(graph->sink);) {
        put_call(graph, node, depth);
        if (calls[node].first_child) {
            node = calls[node].first_child;
            depth++;
            continue;
        }
        for (; depth > 0 && !calls[node].next_sibling; depth--)
            node = graph->tree.nodes.items[node].parent;
        node = calls[node].next_sibling;
    }
}

static struct error *write_graph(const struct profile *profile, struct sink *sink, bool is_upward)
{
    CLEANUP(graph_deinit)
    struct graph graph = {
        .profile = profile,
        .sink = sink,
        .is_upward = is_upward,
        .label_numbers = calloc(interner_count(&profile->frames), sizeof(*graph.label_numbers)),
    };
    if (!graph.label_numbers || !tree_init(&graph.tree) || !vector_resize(&graph.calls, 1))
        return error_no_memory();
    (is_upward ? build_upward : build_downward)(&graph);
    if (graph.failed || graph.tree.failed)
        return error_no_memory();
    sum_up(&graph);
    size_t left_out = choose_calls(&graph);

    screen_put_heading(sink, profile);
    const char *basis = estimate_basis_name(profile->mode);
    if (is_upward)
        screen_print(sink, STYLE_REVERSE, " Share %7s %7s  Function, and under it its callers",
                     mode_counts_bytes(profile->mode) ? "Size" : "Time", basis);
    else
        screen_print(sink, STYLE_REVERSE, " Share   Total    Self %7s  Call", basis);
    put_calls(&graph);
    if (left_out)
        screen_print(sink, STYLE_FAINT, "and %zu smaller call%s; --limit N shows the N largest",
                     left_out, plural(left_out));
    return graph.failed ? error_no_memory() : NULL;
}

struct error *tree_write(const struct profile *profile, struct sink *sink)
{
    return write_graph(profile, sink, false);
}

struct error *callers_write(const struct profile *profile, struct sink *sink)
{
    return write_graph(profile, sink, true);
}
