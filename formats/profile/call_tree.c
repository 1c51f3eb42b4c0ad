/*
 * Works down from the root. The stacks that make up one call are those with its label under any of
 * the stacks that make up its caller, so sorting their children by label yields its callees.
 */
#include "formats/profile/call_tree.h"

#include "formats/profile/label.h"

/* One of the profile's stacks. */
struct branch {
    uint64_t total_ns[2]; /* By is_base. */
    double variance;
    uint32_t first_child;
    uint32_t next_sibling;
};

/* A stack that waits for its turn. */
struct waiting {
    const char *text;
    uint32_t stack;
    uint32_t depth;
};

struct builder {
    const struct profile *profile;
    struct call_tree *tree;
    struct branch *branches;
    uint32_t *label_of_frame;
    VECTOR(struct waiting) waiting; /* The last is next. */
    VECTOR(uint32_t) merged;
};

static void builder_deinit(struct builder *builder)
{
    free(builder->branches);
    free(builder->label_of_frame);
    vector_deinit(&builder->waiting);
    vector_deinit(&builder->merged);
}

static bool make_labels(struct builder *builder)
{
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t frame = 0; frame < interner_count(&builder->profile->frames); frame++) {
        buffer_clear(&text);
        label_put_frame(&text, builder->profile, frame);
        uint32_t label = interner_add_string(&builder->tree->labels, buffer_string(&text));
        if (text.failed || label == INTERNER_NONE)
            return false;
        builder->label_of_frame[frame] = label;
    }
    return true;
}

static void sum_and_link(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        builder->branches[total.stack].total_ns[total.origin.is_base] +=
            profile_time(profile, total.cost);
        builder->branches[total.stack].variance += total.cost->variance;
    }
    for (uint32_t stack = (uint32_t)profile->stacks.nodes.count - 1; stack != TREE_ROOT; stack--) {
        struct branch *branch = &builder->branches[stack];
        struct branch *parent = &builder->branches[profile->stacks.nodes.items[stack].parent];
        if (!branch->total_ns[0] && !branch->total_ns[1])
            continue;
        parent->total_ns[0] += branch->total_ns[0];
        parent->total_ns[1] += branch->total_ns[1];
        parent->variance += branch->variance;
        branch->next_sibling = parent->first_child;
        parent->first_child = stack;
    }
}

static int compare_last_first(const void *first, const void *second)
{
    const struct waiting *a = first;
    const struct waiting *b = second;
    return a->text == b->text ? (b->stack > a->stack) - (b->stack < a->stack)
                              : strcmp(b->text, a->text);
}

static bool queue_children_of_merged(struct builder *builder, uint32_t depth)
{
    size_t first = builder->waiting.count;
    vector_for_each (stack, &builder->merged) {
        for (uint32_t child = builder->branches[*stack].first_child; child;
             child = builder->branches[child].next_sibling) {
            uint32_t label =
                builder->label_of_frame[builder->profile->stacks.nodes.items[child].item];
            struct waiting waiting = {interner_get(&builder->tree->labels, label), child, depth};
            if (!vector_append(&builder->waiting, waiting))
                return false;
        }
    }
    if (builder->waiting.count > first + 1)
        qsort(builder->waiting.items + first, builder->waiting.count - first,
              sizeof(struct waiting), compare_last_first);
    return true;
}

static bool add_next_call(struct builder *builder)
{
    struct waiting next = builder->waiting.items[builder->waiting.count - 1];
    struct call call = {
        .depth = next.depth,
        .frame = builder->profile->stacks.nodes.items[next.stack].item,
    };
    call.label = builder->label_of_frame[call.frame];
    for (builder->merged.count = 0; builder->waiting.count; builder->waiting.count--) {
        struct waiting same = builder->waiting.items[builder->waiting.count - 1];
        if (same.text != next.text || same.depth != next.depth)
            break;
        call.total_ns += builder->branches[same.stack].total_ns[0];
        call.base_total_ns += builder->branches[same.stack].total_ns[1];
        call.variance += builder->branches[same.stack].variance;
        if (!vector_append(&builder->merged, same.stack))
            return false;
    }
    return vector_append(&builder->tree->calls, call) &&
           queue_children_of_merged(builder, call.depth + 1);
}

struct error *call_tree_init(struct call_tree *tree, const struct profile *profile)
{
    *tree = (struct call_tree){0};
    CLEANUP(builder_deinit)
    struct builder builder = {
        .profile = profile,
        .tree = tree,
        .branches = calloc(profile->stacks.nodes.count, sizeof(struct branch)),
        .label_of_frame = calloc(interner_count(&profile->frames), sizeof(uint32_t)),
    };
    if (!builder.branches || !builder.label_of_frame || !make_labels(&builder))
        return error_no_memory();
    sum_and_link(&builder);
    bool ok = vector_append(&builder.merged, TREE_ROOT) && queue_children_of_merged(&builder, 0);
    while (ok && builder.waiting.count)
        ok = add_next_call(&builder);
    return ok ? NULL : error_no_memory();
}

void call_tree_deinit(struct call_tree *tree)
{
    interner_deinit(&tree->labels);
    vector_deinit(&tree->calls);
}
