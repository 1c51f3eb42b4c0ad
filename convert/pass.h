/* The reading of one index: what its threads, stacks and tags become, and which are selected. */
#pragma once

#include "convert/loader_state.h"
#include "convert/replay.h"
#include "convert/situation.h"
#include "convert/task_table.h"

enum {
    BATCH_SIZE = 128,
};

struct loaded_thread {
    uint32_t thread;
    uint32_t root;   /* The stack of --processes and --threads. */
    unsigned failed; /* Bits of enum filter. */
    bool is_first;   /* Of its process. */
    struct profile_origin origin;
    uint32_t origin_id; /* Of `origin`, whose tags and activity are those of the latest sample. */
};

struct loaded_tag_set {
    uint32_t tag_set;
    unsigned failed;
};

/* The arrays are by the index's ids. */
struct pass {
    struct loader *loader;
    struct importer importer;
    unsigned filters;
    unsigned traits;
    bool is_base;
    int64_t offset_ns;
    struct viewed_stack *stacks;
    struct situation *situations; /* Null unless the format tells activities apart. */
    struct loaded_thread *threads;
    struct loaded_tag_set *tag_sets;
    struct task_table tasks;
    bool reads_sums; /* In place of the samples of threads. */
    struct replay replay;

    /* Samples wait here while their stacks come into the cache. */
    struct index_sample batch[BATCH_SIZE];
    size_t batch_count;
    struct charge charges[2 * BATCH_SIZE];
    size_t charge_count;
};

/* Fills the arrays, once the fields before `stacks` are set. Call pass_deinit even if this fails.
 */
MUST_USE struct error *pass_prepare(struct pass *pass, const struct index *index);
void pass_deinit(struct pass *pass);

/* These three run for each sample. */

/*
 * Whether the sample is selected by its thread, tags and stack, and has `failed` no other filter.
 * With `is_counted` it enters the census.
 */
static inline bool pass_judge(struct pass *pass, const struct index_sample *sample, unsigned failed,
                              bool is_counted)
{
    struct loader *loader = pass->loader;
    struct census *census = &loader->census;
    uint64_t count = sample->repeats + 1;
    failed |= pass->threads[sample->thread].failed | pass->tag_sets[sample->tag_set].failed;
    if (pass->filters & (FILTER_FOCUS | FILTER_IGNORE)) {
        uint32_t stack = pass->stacks[sample->stack].stack;
        failed |= (loader->stack_matches.items[stack] ^ FILTER_FOCUS) & pass->filters;
        census->frame_ns.items[loader->profile.stacks.nodes.items[stack].item] +=
            (uint64_t)sample->wall_ns + count;
    }
    if (is_counted && pass->is_base) {
        census->base_selected_count += failed ? 0 : count;
    } else if (is_counted) {
        census->sample_count += count;
        census->selected_count += failed ? 0 : count;
        census->passed_filters |= ~failed;
    }
    return !failed;
}

/* In the profile, on top of the roots of its thread. */
static inline uint32_t pass_stack(struct pass *pass, const struct index_sample *sample)
{
    struct loader *loader = pass->loader;
    uint32_t root = pass->threads[sample->thread].root;
    uint32_t stack = pass->stacks[sample->stack].stack;
    return root ? grafter_join(&loader->grafter, &loader->profile, root, stack) : stack;
}

static inline uint32_t pass_origin(struct pass *pass, const struct index_sample *sample,
                                   struct activity activity)
{
    struct loaded_thread *thread = &pass->threads[sample->thread];
    struct profile_origin origin = thread->origin;
    if (pass->traits & FORMAT_TAGS)
        origin.tag_set = pass->tag_sets[sample->tag_set].tag_set;
    if (pass->traits & FORMAT_ACTIVITIES)
        origin.activity = activity;
    if (memcmp(&origin, &thread->origin, sizeof(origin)) != 0) {
        thread->origin = origin;
        thread->origin_id = profile_add(&pass->loader->profile, origins, &origin);
    }
    return thread->origin_id;
}
