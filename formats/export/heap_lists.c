#include "formats/export/heap_lists.h"

#include "formats/export/screen.h"
#include "formats/profile/estimate.h"
#include "formats/profile/hotspots.h"

enum {
    LEAST_SHARE = 200, /* A stack is shown if it has this fraction of the bytes. */
    INDENT = 4,
    USUAL_BLOCKS = 20,
};

static int compare_largest_first(const void *first, const void *second)
{
    const struct profile_total *a = first;
    const struct profile_total *b = second;
    return a->cost->wall_ns != b->cost->wall_ns ? (a->cost->wall_ns < b->cost->wall_ns ? 1 : -1)
                                                : compare_ids(&a->stack, &b->stack);
}

static void put_stack(const struct profile *profile, struct sink *sink, struct profile_total total)
{
    uint64_t bytes = profile_time(profile, total.cost);
    screen_print(sink, STYLE_BOLD, "%s %s (%s)", label_bytes(bytes).text,
                 estimate_margin(total.cost->variance).text,
                 estimate_share(bytes, profile_time(profile, &profile->sum), 0).text);
    AUTO_BUFFER struct buffer label = {0};
    const struct tree_node *nodes = profile->stacks.nodes.items;
    for (uint32_t stack = total.stack; stack != TREE_ROOT; stack = nodes[stack].parent) {
        label.size = 0;
        label_put_frame(&label, profile, nodes[stack].item);
        screen_print(sink, STYLE_PLAIN, "%*s%s", INDENT, "", buffer_string(&label));
    }
    sink->out.failed |= label.failed;
}

struct error *heap_stacks_write(const struct profile *profile, struct sink *sink)
{
    AUTO_VECTOR VECTOR(struct profile_total) totals = {0};
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        if (!vector_append(&totals, profile_total(profile, i)))
            return error_no_memory();
    }
    vector_sort(&totals, compare_largest_first);
    screen_put_heading(sink, profile);
    uint64_t least = profile_time(profile, &profile->sum) / LEAST_SHARE;
    size_t shown = 0;
    for (; shown < totals.count && sink_drain(sink); shown++) {
        if (shown && profile_time(profile, totals.items[shown].cost) < least)
            break;
        buffer_put_string(&sink->out, shown ? "\n" : "");
        put_stack(profile, sink, totals.items[shown]);
    }
    if (shown < totals.count)
        screen_print(sink, STYLE_FAINT, "and %zu smaller stack%s; --to folded has all",
                     totals.count - shown, plural(totals.count - shown));
    return NULL;
}

static int compare_sizes(const void *first, const void *second)
{
    const struct heap_block *a = *(const struct heap_block *const *)first;
    const struct heap_block *b = *(const struct heap_block *const *)second;
    return a->size != b->size ? (a->size < b->size ? 1 : -1) : (a > b) - (a < b);
}

/* `frame` is its own line, if it has one. */
static void put_block(const struct profile *profile, struct sink *sink,
                      const struct heap_block *block, uint32_t frame)
{
    AUTO_BUFFER struct buffer place = {0};
    label_put_frame(&place, profile,
                    frame ? frame : profile->stacks.nodes.items[block->stack].item);
    AUTO_BUFFER struct buffer life = {0};
    if (block->fate == FATE_FREED)
        buffer_printf(&life, "%s%s", block->goes_on ? ">" : "",
                      label_time((uint64_t)(block->end_ns - block->allocated_ns)).text);
    else
        buffer_put_string(&life, "not freed");
    screen_print(sink, STYLE_PLAIN, "%8s %7s %9s %8u  %s",
                 block->allocated_ns < 0 ? "earlier"
                                         : label_time((uint64_t)block->allocated_ns).text,
                 label_bytes(block->size).text, buffer_string(&life),
                 profile_thread(profile, block->thread).tid, buffer_string(&place));
    sink->out.failed |= place.failed || life.failed;
}

struct error *heap_largest_write(const struct profile *profile, struct sink *sink)
{
    const struct heap *heap = &profile->heaps[false];
    AUTO_FREE struct hotspot_place *places = hotspots_place_stacks(profile);
    AUTO_VECTOR VECTOR(const struct heap_block *) blocks = {0};
    if (!places)
        return error_no_memory();
    vector_for_each (block, &heap->blocks) {
        if (heap_counts(heap, block, mode_measure(profile->mode)) && !vector_append(&blocks, block))
            return error_no_memory();
    }
    vector_sort(&blocks, compare_sizes);
    screen_put_heading(sink, profile);
    screen_print(sink, STYLE_REVERSE, "%8s %7s %9s %8s  %s", "Start", "Size", "Lived", "Thread",
                 "Where");
    size_t shown = MIN_OF(blocks.count, sink->limit ? sink->limit : USUAL_BLOCKS);
    for (size_t i = 0; i < shown && sink_drain(sink); i++)
        put_block(profile, sink, blocks.items[i], places[blocks.items[i]->stack].line);
    if (shown < blocks.count)
        screen_print(sink, STYLE_FAINT, "and %zu more that were sampled", blocks.count - shown);
    return NULL;
}
