#include "convert/pass.h"

#include "convert/sources.h"

enum {
    MATCH_KNOWN = FILTER_END,
};

void pass_deinit(struct pass *pass)
{
    importer_deinit(&pass->importer);
    free(pass->stacks);
    free(pass->situations);
    free(pass->threads);
    free(pass->tag_sets);
    task_table_deinit(&pass->tasks);
    replay_deinit(&pass->replay);
}

static struct loaded_thread load_thread(struct pass *pass, uint32_t id)
{
    const struct options *options = pass->loader->options;
    struct profile *profile = &pass->loader->profile;
    struct loaded_thread loaded = {.thread = import_thread(&pass->importer, id)};
    loaded.failed = selection_judge_thread(&options->selection, profile, loaded.thread);
    loaded.origin.is_base = pass->is_base;

    /* A server makes a series of each set of labels, so it gets these only on request. */
    bool is_push = options->push_url;
    struct profile_thread thread = profile_thread(profile, loaded.thread);
    struct profile_process process = profile_process(profile, thread.process);
    if (pass->traits & FORMAT_FOR_TOOLS) {
        loaded.origin.host = is_push ? process.host : 0;
        loaded.origin.pid = !is_push || options->processes ? process.pid : 0;
        loaded.origin.tid = !is_push || options->threads ? thread.tid : 0;
        loaded.origin.thread_name = !is_push || options->threads ? thread.name : 0;
    }
    loaded.origin_id = profile_add(profile, origins, &loaded.origin);

    bool has_roots =
        !is_push && (!(pass->traits & FORMAT_SIGHTINGS) || pass->loader->charges_bytes);
    if (has_roots && options->processes)
        loaded.root = roots_add(profile, loaded.root, loaded.thread, true);
    if (has_roots && options->threads)
        loaded.root = roots_add(profile, loaded.root, loaded.thread, false);
    return loaded;
}

/* Extends stack_matches to the stacks that are new. */
static struct error *match_stacks(struct loader *loader)
{
    struct profile *profile = &loader->profile;
    size_t first = MAX_OF(loader->stack_matches.count, 1);
    if (!vector_resize(&loader->frame_matches, interner_count(&profile->frames)) ||
        !vector_resize(&loader->census.frame_ns, interner_count(&profile->frames)) ||
        !vector_resize(&profile->is_focused, interner_count(&profile->frames)) ||
        !vector_resize(&loader->stack_matches, profile->stacks.nodes.count))
        return error_no_memory();
    for (size_t stack = first; stack < profile->stacks.nodes.count; stack++) {
        struct tree_node node = profile->stacks.nodes.items[stack];
        uint8_t *matches = &loader->frame_matches.items[node.item];
        if (!*matches) {
            unsigned matched;
            struct error *error =
                selection_match_frame(&loader->options->selection, profile, node.item, &matched);
            if (error)
                return error;
            *matches = (uint8_t)(matched | MATCH_KNOWN);
            profile->is_focused.items[node.item] = matched & FILTER_FOCUS;
        }
        loader->stack_matches.items[stack] = loader->stack_matches.items[node.parent] | *matches;
    }
    return NULL;
}

static bool shows_waits(const struct pass *pass, const struct index *index)
{
    return index->is_snapshot && pass->traits & FORMAT_SIGHTINGS;
}

static struct error *prepare_stacks(struct pass *pass, const struct index *index)
{
    struct loader *loader = pass->loader;
    struct error *error = view_stacks(&pass->importer, loader->options->frames, &pass->stacks);
    bool reshapes = reshaper_has_work(&loader->reshaper);
    for (size_t id = 1; !error && reshapes && id < index->stacks.count; id++)
        error = reshaper_apply(&loader->reshaper, &loader->profile, &pass->stacks[id].stack);
    if (!error && (pass->traits & (FORMAT_ACTIVITIES | FORMAT_TIMELINE) ||
                   shows_waits(pass, index) || loader->profile.mode == MODE_TASK))
        error = situations_find(index, pass->importer.provenances, &pass->situations);
    if (!error && pass->filters & (FILTER_FOCUS | FILTER_IGNORE))
        error = match_stacks(loader);
    return error;
}

static struct error *prepare_threads(struct pass *pass, const struct index *index)
{
    AUTO_FREE bool *has_thread = calloc(index->processes.count, sizeof(bool));
    if (!has_thread)
        return error_no_memory();
    for (uint32_t id = 1; id < index->threads.count; id++) {
        const struct index_thread *thread = &index->threads.items[id];
        pass->threads[id] = load_thread(pass, id);
        pass->threads[id].is_first = !has_thread[thread->process];
        has_thread[thread->process] = true;
    }
    return NULL;
}

struct error *pass_prepare(struct pass *pass, const struct index *index)
{
    struct loader *loader = pass->loader;
    pass->threads = calloc(index->threads.count, sizeof(*pass->threads));
    pass->tag_sets = calloc(index->tag_sets.count, sizeof(*pass->tag_sets));
    if (!pass->threads || !pass->tag_sets)
        return error_no_memory();
    struct detail detail = loader->detail;
    detail.notes |= shows_waits(pass, index);
    struct error *error = importer_init(&pass->importer, index, &loader->profile, detail);
    if (!error)
        error = prepare_stacks(pass, index);
    if (!error && !pass->is_base && pass->traits & FORMAT_SOURCE && !loader->options->no_source)
        error = sources_import(&pass->importer);
    if (!error)
        error = prepare_threads(pass, index);
    for (uint32_t id = 0; !error && id < index->tag_sets.count; id++) {
        struct loaded_tag_set *loaded = &pass->tag_sets[id];
        if (pass->filters & FILTER_TAG || pass->traits & FORMAT_TAGS)
            loaded->tag_set = import_tag_set(&pass->importer, id);
        error = selection_judge_tags(&loader->options->selection, &loader->profile, loaded->tag_set,
                                     &loaded->failed);
    }
    return error ? error : profile_error(&loader->profile);
}
