/* stretches.c finds when a thread stalled. This says where, from the samples of that time. */
#include "formats/profile/stalls.h"

#include "formats/profile/hotspots.h"
#include "formats/profile/stretches.h"

/* A stall, before it is known which of its frames to name. */
struct suspect {
    struct stall stall;
    uint32_t core_stack; /* The deepest part of its stack whose call took half of it or more. */
};

struct examiner {
    const struct profile *profile;
    struct stretch_finder *finder;
    stretch_vector stretches; /* Of the current track. */
    size_t next;
    uint32_t thread;
    VECTOR(struct suspect) suspects;
    uint64_t *stalled_ns; /* By frame, in all stalls. */
    uint64_t *busy_ns;    /* By frame, in stalls or not. */

    /* Of the current stall. */
    struct map leaf_ns;
    struct map stack_ns; /* With callees. */
    struct map call_ns;  /* The same, by a stack and the function that it called. */
    struct map heaviest_callee;
    struct map activity_ns;
    bool failed;
};

static void examiner_deinit(struct examiner *examiner)
{
    stretch_finder_destroy(examiner->finder);
    vector_deinit(&examiner->stretches);
    vector_deinit(&examiner->suspects);
    free(examiner->stalled_ns);
    free(examiner->busy_ns);
    map_deinit(&examiner->leaf_ns);
    map_deinit(&examiner->stack_ns);
    map_deinit(&examiner->call_ns);
    map_deinit(&examiner->heaviest_callee);
    map_deinit(&examiner->activity_ns);
}

static uint64_t value_of(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? *value : 0;
}

static uint64_t add_to(struct examiner *examiner, struct map *sums, uint64_t key, uint64_t ns)
{
    uint64_t *sum = map_slot(sums, key);
    examiner->failed |= !sum;
    return sum ? *sum += ns : 0;
}

static uint64_t call_of(const struct profile *profile, uint32_t stack)
{
    struct tree_node node = profile->stacks.nodes.items[stack];
    return (uint64_t)node.parent << 32 | profile_frame(profile, node.item).function;
}

static void add_path(struct examiner *examiner, uint32_t stack, uint64_t ns)
{
    const struct tree_node *nodes = examiner->profile->stacks.nodes.items;
    for (; stack != TREE_ROOT; stack = nodes[stack].parent) {
        examiner->stalled_ns[nodes[stack].item] += ns;
        add_to(examiner, &examiner->call_ns, call_of(examiner->profile, stack), ns);
        uint64_t rival = value_of(&examiner->heaviest_callee, nodes[stack].parent);
        if (add_to(examiner, &examiner->stack_ns, stack, ns) > value_of(&examiner->stack_ns, rival))
            examiner->failed |= !map_put(&examiner->heaviest_callee, nodes[stack].parent, stack);
    }
}

static struct activity commonest_activity(const struct examiner *examiner)
{
    const struct map_entry *best = NULL;
    map_for_each (entry, &examiner->activity_ns) {
        if (!best || entry->value > best->value)
            best = entry;
    }
    uint32_t bits = best ? (uint32_t)best->key : 0;
    struct activity activity;
    memcpy(&activity, &bits, sizeof(activity));
    return activity;
}

static void finish_stall(struct examiner *examiner)
{
    struct stretch stretch = examiner->stretches.items[examiner->next++];
    struct suspect suspect = {.stall = {
                                  .thread = examiner->thread,
                                  .activity = commonest_activity(examiner),
                                  .start_ns = stretch.start_ns,
                                  .length_ns = (uint64_t)(stretch.end_ns - stretch.start_ns),
                              }};
    map_for_each (leaf, &examiner->leaf_ns)
        add_path(examiner, (uint32_t)leaf->key, leaf->value);
    for (uint32_t callee;
         (callee = (uint32_t)value_of(&examiner->heaviest_callee, suspect.stall.stack));) {
        uint64_t call_ns = value_of(&examiner->call_ns, call_of(examiner->profile, callee));
        if (!suspect.core_stack || call_ns >= suspect.stall.length_ns / 2)
            suspect.core_stack = callee;
        suspect.stall.stack = callee;
    }
    examiner->failed |= !vector_append(&examiner->suspects, suspect);
    map_deinit(&examiner->leaf_ns);
    map_deinit(&examiner->stack_ns);
    map_deinit(&examiner->call_ns);
    map_deinit(&examiner->heaviest_callee);
    map_deinit(&examiner->activity_ns);
}

static bool take_sample(void *context, const struct timeline_sample *sample)
{
    struct examiner *examiner = context;
    const struct stretch *stretch = &examiner->stretches.items[examiner->next];
    if (!sample->wall_ns || sample->time_ns <= stretch->start_ns)
        return true;
    struct activity activity = profile_origin(examiner->profile, sample->origin).activity;
    activity.marks &= MARK_COLLECTING;
    uint32_t bits;
    memcpy(&bits, &activity, sizeof(bits));
    /* A busy machine makes no stall, so it is never named as the cause of one. */
    if (activity.kind != ACTIVITY_CORE)
        add_to(examiner, &examiner->activity_ns, bits, sample->wall_ns);
    add_to(examiner, &examiner->leaf_ns, sample->stack, sample->wall_ns);
    if (sample->time_ns >= stretch->end_ns)
        finish_stall(examiner);
    return examiner->next < examiner->stretches.count && !examiner->failed;
}

static bool sum_busy_time(struct examiner *examiner)
{
    const struct profile *profile = examiner->profile;
    AUTO_FREE uint64_t *stack_ns = calloc(profile->stacks.nodes.count, sizeof(*stack_ns));
    examiner->busy_ns = calloc(interner_count(&profile->frames), sizeof(uint64_t));
    if (!stack_ns || !examiner->busy_ns)
        return false;
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        if (!total.origin.is_base && !stretch_waits_for_work(total.origin.activity))
            stack_ns[total.stack] += total.cost->wall_ns;
    }
    for (size_t stack = profile->stacks.nodes.count; stack-- > 1;) {
        struct tree_node node = profile->stacks.nodes.items[stack];
        stack_ns[node.parent] += stack_ns[stack];
        examiner->busy_ns[node.item] += stack_ns[stack];
    }
    return true;
}

/*
 * The innermost own line that hardly runs outside stalls. One that is busy all the time is not the
 * cause, even if the stall spent its time there: the caller that kept it running is.
 */
static uint32_t frame_to_name(const struct examiner *examiner, uint32_t stack)
{
    const struct profile *profile = examiner->profile;
    uint32_t leaf = profile->stacks.nodes.items[stack].item;
    uint32_t own = 0;
    uint32_t python = 0;
    for (; stack != TREE_ROOT; stack = profile->stacks.nodes.items[stack].parent) {
        uint32_t frame = profile->stacks.nodes.items[stack].item;
        if (hotspot_is_own_line(profile, frame)) {
            if (examiner->stalled_ns[frame] > examiner->busy_ns[frame] / 5 * 4)
                return frame;
            own = own ? own : frame;
        }
        uint32_t function = profile_frame(profile, frame).function;
        if (!python && profile_function(profile, function).kind == FUNCTION_PYTHON)
            python = frame;
    }
    return own ? own : python ? python : leaf;
}

static int compare_longest_first(const void *first, const void *second)
{
    const struct stall *a = first;
    const struct stall *b = second;
    if (a->length_ns != b->length_ns)
        return a->length_ns < b->length_ns ? 1 : -1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return compare_ids(&a->thread, &b->thread);
}

static struct error *examine_track(struct examiner *examiner, const struct track *track)
{
    examiner->thread = track->thread;
    examiner->next = 0;
    struct error *error = stretch_finder_scan(examiner->finder, track, &examiner->stretches);
    if (!error && examiner->stretches.count)
        error = timeline_visit(&examiner->profile->timeline, track, take_sample, examiner);
    return error ? error : examiner->failed ? error_no_memory() : NULL;
}

struct error *stalls_find(const struct profile *profile, stall_vector *stalls_ret)
{
    CLEANUP(examiner_deinit)
    struct examiner examiner = {
        .profile = profile,
        .stalled_ns = calloc(interner_count(&profile->frames), sizeof(uint64_t)),
    };
    if (!examiner.stalled_ns)
        return error_no_memory();
    struct error *error = stretch_finder_create(profile, &examiner.finder);
    for (size_t i = 0; !error && i < profile->timeline.tracks.count; i++)
        error = examine_track(&examiner, &profile->timeline.tracks.items[i]);
    if (error)
        return error;
    if (examiner.suspects.count && !sum_busy_time(&examiner))
        return error_no_memory();
    vector_for_each (suspect, &examiner.suspects) {
        suspect->stall.frame = frame_to_name(&examiner, suspect->core_stack);
        if (!vector_append(stalls_ret, suspect->stall))
            return error_no_memory();
    }
    vector_sort(stalls_ret, compare_longest_first);
    return NULL;
}
