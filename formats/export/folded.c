#include "formats/export/export.h"
#include "formats/profile/call_tree.h"

/* Turns times into whole periods. What rounding leaves over goes to the next line. */
struct counter {
    uint64_t time_ns;
    uint64_t periods;
};

static uint64_t count_periods(struct counter *counter, uint64_t time_ns, uint64_t period_ns)
{
    uint64_t before = counter->periods;
    counter->time_ns += time_ns;
    counter->periods = (counter->time_ns + period_ns / 2) / period_ns;
    return counter->periods - before;
}

/* The format has no escapes, so what a reader would take for syntax is replaced. */
static void put_frame(struct buffer *line, const char *label)
{
    size_t start = line->size;
    buffer_put_string(line, *label ? label : "[no name]");
    for (size_t i = start; i < line->size; i++) {
        if (line->data[i] == ';')
            line->data[i] = ':';
    }
    if (start == 0 && line->size && (label[0] == '#' || label[0] == ' '))
        line->data[0] = '_';
}

/* A leaf that ends in a space and a number would be read as a column of counts. */
static void guard_leaf(struct buffer *out, size_t line_start)
{
    size_t end = out->size;
    while (end > line_start && strchr("0123456789.", out->data[end - 1]))
        end--;
    if (end > line_start && out->data[end - 1] == ' ')
        out->data[end - 1] = '_';
}

/* Turns the totals into the calls' own times. */
static bool subtract_callees(struct call_tree *tree)
{
    AUTO_VECTOR id_vector callers = {0};
    for (uint32_t i = 0; i < tree->calls.count; i++) {
        const struct call *call = &tree->calls.items[i];
        if (!vector_resize(&callers, call->depth + 1))
            return false;
        callers.items[call->depth] = i;
        if (call->depth) {
            struct call *caller = &tree->calls.items[callers.items[call->depth - 1]];
            caller->total_ns -= call->total_ns;
            caller->base_total_ns -= call->base_total_ns;
        }
    }
    return true;
}

static void put_line(struct buffer *out, const struct buffer *stack, const uint64_t *counts,
                     size_t count_count)
{
    size_t line_start = out->size;
    buffer_put(out, stack->data, stack->size);
    guard_leaf(out, line_start);
    for (size_t i = 0; i < count_count; i++) {
        buffer_put_u8(out, ' ');
        put_number(out, counts[i]);
    }
    buffer_put_u8(out, '\n');
}

struct error *folded_write(const struct profile *profile, struct sink *sink)
{
    AUTO_CALL_TREE struct call_tree tree;
    struct error *error = call_tree_init(&tree, profile);
    if (error)
        return error;
    if (!subtract_callees(&tree))
        return error_no_memory();

    AUTO_BUFFER struct buffer stack = {0};
    AUTO_VECTOR VECTOR(size_t) size_at_depth = {0};
    struct counter before = {0};
    struct counter after = {0};
    uint64_t unit = mode_counts_bytes(profile->mode) ? 1 : profile->period_ns;
    for (size_t i = 0; i < tree.calls.count && sink_drain(sink); i++) {
        const struct call *call = &tree.calls.items[i];
        if (!vector_resize(&size_at_depth, call->depth + 2))
            return error_no_memory();
        stack.size = size_at_depth.items[call->depth];
        if (call->depth)
            buffer_put_u8(&stack, ';');
        put_frame(&stack, interner_get(&tree.labels, call->label));
        size_at_depth.items[call->depth + 1] = stack.size;

        uint64_t counts[] = {count_periods(&before, call->base_total_ns, unit),
                             count_periods(&after, call->total_ns, unit)};
        if (counts[0] || counts[1])
            put_line(&sink->out, &stack, counts + !profile->has_base, 1 + profile->has_base);
    }
    return buffer_error(&stack);
}
