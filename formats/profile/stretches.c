/*
 * The stacks become a tree of nodes in which calls and their lines alternate. Above them stand two
 * nodes that divide a thread's life: busy, and waiting for work. A sample opens a stretch of each
 * node on its path that the last sample did not have, and closes the others. Only a long stretch
 * and its siblings matter, so the tree ends one call below the stacks that may last (lasting.h).
 *
 * A long stretch is unusual if all of this holds:
 * - It lies amid a loop: its siblings recur both before and after it.
 * - It is several times as long as the typical stretch of those siblings.
 * - It is no accident of sampling. A line that takes 80 % of a loop's time will now and then be
 * seen in twenty samples in a row, though each call of it is brief. An event loop must get back to
 * its selector quickly, whatever it usually does, so there only the last point has to hold.
 */
#include "formats/profile/stretches.h"

#include <math.h>

#include "formats/base/duration.h"
#include "formats/profile/lasting.h"

#define LEAST_NS (50 * NS_PER_MS)
/* What asyncio's debug mode reports as a slow callback. */
#define LEAST_EVENT_LOOP_NS (100 * NS_PER_MS)
/* How many accidents we accept for each node. */
#define ACCIDENTS 0.001

enum {
    LEAST_PERIODS = 4,
    LEAST_REPEATS = 6,
    TIMES_THE_USUAL = 5,
    /* A running sample vouches for no more than this, however late rec was in taking it. */
    MOST_SEEN_PERIODS = 2,
};

/* The node of a line has the id of its stack, so "busy" is the root of the stacks. */
#define BUSY TREE_ROOT

struct node {
    uint32_t parent;
    uint32_t depth; /* 0 for "busy" and "waiting". */
};

/* Of one node in the current track. Times are those of seen_time. */
struct history {
    uint64_t time_ns;
    uint64_t stretches;
    uint64_t child_ns;
    uint64_t child_stretches;
    uint64_t child_repeats; /* Stretches of a child that has had one before. */
    double child_log_sum;   /* Of their lengths: a geometric mean is not swayed by a few stalls. */
};

struct open_stretch {
    uint32_t node;
    int64_t start_ns;
    uint64_t start_seen_ns;
    bool follows_gap; /* It may be the last one going on, which is no sign of a loop. */
};

struct candidate {
    struct stretch stretch;
    uint32_t node;
    uint64_t seen_ns;
    uint64_t repeats_before; /* Of its parent's children. */
    uint64_t repeats_until;
    bool blocks_event_loop;
};

struct stretch_finder {
    const struct profile *profile;
    VECTOR(struct node) nodes;
    uint32_t waiting;
    uint32_t top;                /* The parent of "busy" and "waiting". */
    uint32_t *leaves;            /* By stack: the node at which its path ends. */
    struct activity *activities; /* By origin. */
    struct lasting lasting;
    uint64_t least_ns;

    struct history *histories;        /* By node. */
    id_vector touched;                /* The nodes whose history is not zero. */
    VECTOR(struct open_stretch) open; /* By depth. */
    VECTOR(struct candidate) candidates;
    id_vector path;
    int64_t now_ns;
    uint64_t seen_ns;
    bool last_wait_was_event_loop;
    bool failed;
};

static uint32_t add_node(struct stretch_finder *finder, uint32_t parent, uint32_t depth)
{
    finder->failed |= !vector_append(&finder->nodes, (struct node){parent, depth});
    return (uint32_t)finder->nodes.count - 1;
}

static void build_nodes(struct stretch_finder *finder)
{
    const struct profile *profile = finder->profile;
    CLEANUP(map_deinit) struct map calls = {0};
    finder->top = add_node(finder, 0, 0);
    finder->waiting = add_node(finder, finder->top, 0);
    finder->nodes.items[BUSY].parent = finder->top;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count && !finder->failed; stack++) {
        struct tree_node entry = profile->stacks.nodes.items[stack];
        uint32_t caller = profile->stacks.nodes.items[entry.parent].item;
        /* Modules differ in size, and a large one is no stall of the import machinery. */
        if (finder->leaves[entry.parent] != entry.parent ||
            !finder->lasting.may_last[entry.parent] || profile_note(profile, caller).is_import) {
            finder->leaves[stack] = finder->leaves[entry.parent];
            continue;
        }
        uint32_t depth = finder->nodes.items[entry.parent].depth;
        uint64_t key = (uint64_t)entry.parent << 32 | profile_frame(profile, entry.item).function;
        uint64_t *call = map_slot(&calls, key);
        finder->failed |= !call;
        if (call && !*call)
            *call = add_node(finder, entry.parent, depth + 1);
        finder->nodes.items[stack] = (struct node){call ? (uint32_t)*call : BUSY, depth + 2};
        finder->leaves[stack] = stack;
    }
}

/* The part of a sample's time that says how long its code takes. */
static uint64_t seen_time(const struct stretch_finder *finder, const struct timeline_sample *sample)
{
    struct activity activity = finder->activities[sample->origin];
    /* A busy machine draws out every stretch, which is not the code's doing. */
    if (activity.kind == ACTIVITY_CORE)
        return 0;
    uint64_t most_ns = MOST_SEEN_PERIODS * finder->profile->longest_period_ns[false];
    return activity_is_running(activity) ? MIN_OF(sample->wall_ns, most_ns) : sample->wall_ns;
}

static bool note_lasting(void *context, const struct timeline_sample *sample)
{
    struct stretch_finder *finder = context;
    lasting_add(&finder->lasting, sample->stack, seen_time(finder, sample));
    return true;
}

struct error *stretch_finder_create(const struct profile *profile,
                                    struct stretch_finder **finder_ret)
{
    struct stretch_finder *finder = calloc(1, sizeof(*finder));
    *finder_ret = finder;
    if (!finder)
        return error_no_memory();
    finder->profile = profile;
    finder->least_ns = MAX_OF(LEAST_NS, LEAST_PERIODS * profile->longest_period_ns[false]);
    finder->leaves = calloc(profile->stacks.nodes.count, sizeof(uint32_t));
    finder->activities = calloc(interner_count(&profile->origins), sizeof(struct activity));
    if (!finder->leaves || !finder->activities ||
        !lasting_init(&finder->lasting, &profile->stacks, finder->least_ns) ||
        !vector_resize(&finder->nodes, profile->stacks.nodes.count))
        return error_no_memory();
    for (uint32_t origin = 0; origin < interner_count(&profile->origins); origin++)
        finder->activities[origin] = profile_origin(profile, origin).activity;
    vector_for_each (track, &profile->timeline.tracks) {
        struct error *error = timeline_visit(&profile->timeline, track, note_lasting, finder);
        if (error)
            return error;
    }
    build_nodes(finder);
    finder->histories = calloc(finder->nodes.count, sizeof(struct history));
    return finder->histories && !finder->failed ? NULL : error_no_memory();
}

void stretch_finder_destroy(struct stretch_finder *finder)
{
    if (!finder)
        return;
    vector_deinit(&finder->nodes);
    free(finder->leaves);
    free(finder->activities);
    lasting_deinit(&finder->lasting);
    free(finder->histories);
    vector_deinit(&finder->touched);
    vector_deinit(&finder->open);
    vector_deinit(&finder->candidates);
    vector_deinit(&finder->path);
    free(finder);
}

static void close_stretch(struct stretch_finder *finder, bool reaches_event_loop)
{
    struct open_stretch open = finder->open.items[--finder->open.count];
    struct history *own = &finder->histories[open.node];
    struct history *parent = &finder->histories[finder->nodes.items[open.node].parent];
    uint64_t seen_ns = finder->seen_ns - open.start_seen_ns;
    parent->child_ns += seen_ns;
    if (open.node == finder->waiting || !seen_ns)
        return;
    uint64_t repeats_before = parent->child_repeats;
    finder->failed |= !own->stretches && !vector_append(&finder->touched, open.node);
    parent->child_repeats += own->stretches > 0 && !open.follows_gap;
    parent->child_stretches++;
    parent->child_log_sum += log((double)seen_ns);
    own->stretches++;
    own->time_ns += seen_ns;
    if (seen_ns < finder->least_ns)
        return;
    struct candidate candidate = {
        .stretch = {open.start_ns, finder->now_ns},
        .node = open.node,
        .seen_ns = seen_ns,
        .repeats_before = repeats_before,
        .repeats_until = parent->child_repeats,
        .blocks_event_loop = open.node == BUSY && finder->last_wait_was_event_loop &&
                             reaches_event_loop && seen_ns >= LEAST_EVENT_LOOP_NS,
    };
    finder->failed |= !vector_append(&finder->candidates, candidate);
}

static void close_down_to(struct stretch_finder *finder, size_t depth, bool reaches_event_loop)
{
    while (finder->open.count > depth)
        close_stretch(finder, reaches_event_loop);
}

static bool is_open(const struct stretch_finder *finder, uint32_t node)
{
    uint32_t depth = finder->nodes.items[node].depth;
    return depth < finder->open.count && finder->open.items[depth].node == node;
}

static bool take_sample(void *context, const struct timeline_sample *sample)
{
    struct stretch_finder *finder = context;
    if (!sample->wall_ns)
        return true;
    int64_t start_ns = sample->time_ns - (int64_t)sample->wall_ns;
    /* Short gaps mean nothing: under bpf, the samples of a crowded machine do not meet. */
    bool follows_gap = start_ns - finder->now_ns >= (int64_t)finder->least_ns;
    if (follows_gap)
        close_down_to(finder, 0, false);

    struct activity activity = finder->activities[sample->origin];
    bool is_event_loop = activity.wait == WAIT_EVENT_LOOP;
    bool waits_for_work = stretch_waits_for_work(activity);
    uint32_t node = waits_for_work ? finder->waiting : finder->leaves[sample->stack];
    finder->path.count = 0;
    for (; node != finder->top && !is_open(finder, node); node = finder->nodes.items[node].parent)
        finder->failed |= !vector_append(&finder->path, node);
    close_down_to(finder, node == finder->top ? 0 : finder->nodes.items[node].depth + 1,
                  is_event_loop);
    /* Under bpf a sample can overlap the one before it. */
    start_ns = MAX_OF(start_ns, finder->now_ns);
    for (size_t i = finder->path.count; i-- > 0;) {
        struct open_stretch open = {finder->path.items[i], start_ns, finder->seen_ns, follows_gap};
        finder->failed |= !vector_append(&finder->open, open);
    }

    if (waits_for_work)
        finder->last_wait_was_event_loop = is_event_loop;
    finder->now_ns = sample->time_ns;
    finder->seen_ns += seen_time(finder, sample);
    return !finder->failed;
}

static bool is_unusual(const struct stretch_finder *finder, const struct candidate *candidate)
{
    const struct history *own = &finder->histories[candidate->node];
    const struct history *parent = &finder->histories[finder->nodes.items[candidate->node].parent];
    double length = (double)candidate->seen_ns;
    double period = (double)finder->profile->longest_period_ns[false];

    /* Either the node's other stretches are too short to explain this one by chance... */
    double others = (double)(own->stretches - 1);
    double others_time = (double)own->time_ns - length;
    bool outlasts_its_own = others == 0 || length > others_time / others * log(others / ACCIDENTS);
    /* ...or they are long too, but the node has too little of the time for that to be chance. */
    double rest = fmax((double)parent->child_ns - length, period);
    double share = others_time / rest;
    bool is_no_chance = rest / period * pow(share, length / period) < ACCIDENTS;
    if (candidate->blocks_event_loop)
        return outlasts_its_own || is_no_chance;

    if (parent->child_repeats < LEAST_REPEATS || !candidate->repeats_before ||
        candidate->repeats_until == parent->child_repeats)
        return false;
    double usual =
        exp((parent->child_log_sum - log(length)) / (double)(parent->child_stretches - 1));
    return length >= TIMES_THE_USUAL * usual &&
           (outlasts_its_own || (is_no_chance && share < 1.0 / 3));
}

static int compare_outermost_first(const void *first, const void *second)
{
    const struct stretch *a = first;
    const struct stretch *b = second;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

/*
 * Of nested stretches the outermost stays. But an outer one can take in the ordinary work before
 * and after a stall, so an inner one that is nearly as long gives the better bounds.
 */
static void drop_nested(stretch_vector *stretches)
{
    vector_sort(stretches, compare_outermost_first);
    size_t kept = 0;
    struct stretch outer = {INT64_MIN, INT64_MIN};
    vector_for_each (stretch, stretches) {
        if (stretch->start_ns >= outer.end_ns) {
            outer = *stretch;
            stretches->items[kept++] = outer;
        } else if (stretch->end_ns - stretch->start_ns >= (outer.end_ns - outer.start_ns) / 5 * 4) {
            stretches->items[kept - 1] = *stretch;
        }
    }
    stretches->count = kept;
}

struct error *stretch_finder_scan(struct stretch_finder *finder, const struct track *track,
                                  stretch_vector *unusual_ret)
{
    finder->now_ns = -INDEX_MAX_NS;
    finder->last_wait_was_event_loop = false;
    struct error *error = timeline_visit(&finder->profile->timeline, track, take_sample, finder);
    close_down_to(finder, 0, false);

    unusual_ret->count = 0;
    vector_for_each (candidate, &finder->candidates) {
        if (is_unusual(finder, candidate))
            finder->failed |= !vector_append(unusual_ret, candidate->stretch);
    }
    drop_nested(unusual_ret);

    vector_for_each (node, &finder->touched)
        finder->histories[*node] = (struct history){0};
    finder->histories[finder->top] = (struct history){0};
    finder->touched.count = finder->candidates.count = 0;
    return error ? error : finder->failed ? error_no_memory() : NULL;
}
