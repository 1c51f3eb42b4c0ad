#include "convert/loader.h"

#include "convert/inspection.h"
#include "convert/memory_loader.h"
#include "formats/index/packed_reader.h"
#include "formats/raw/sample_state.h"

enum {
    PROGRESS_ROWS = 128 * BATCH_SIZE,
};

struct error *loader_init(struct loader *loader, const struct options *options,
                          const struct survey *survey, struct progress *progress)
{
    unsigned traits = options->format->traits;
    bool compares = options->bases.count > 0;
    bool for_tools = traits & FORMAT_FOR_TOOLS;
    bool by_function = traits & FORMAT_FUNCTIONS;
    *loader = (struct loader){
        .options = options,
        .progress = progress,
        .charges_bytes = mode_counts_bytes(options->mode) && !(traits & FORMAT_EVERY_MODE),
        .detail =
            {
                .lines = !options->no_lines && !by_function &&
                         (!compares || traits & FORMAT_COMPARES_WITH_LINES),
                .first_lines = !compares && !(by_function && options->no_lines),
                .whole_paths = options->full_filenames || (for_tools && !compares),
                .binaries = for_tools && !compares,
                .notes = traits & (FORMAT_ACTIVITIES | FORMAT_TIMELINE) || options->only_own ||
                         options->mode == MODE_TASK || options->hidden.codes.count,
                .is_comparison = compares,
                .survey = survey,
                .own = &options->own,
            },
        .reshaper =
            {
                .keeps_only_own = options->only_own,
                .folds_imports = traits & FORMAT_FOLDS_IMPORTS,
                .hidden = &options->hidden,
            },
    };
    struct error *error = profile_init(&loader->profile, options->mode);
    loader->profile.has_base = compares;
    return error;
}

void loader_deinit(struct loader *loader)
{
    profile_deinit(&loader->profile);
    reshaper_deinit(&loader->reshaper);
    vector_deinit(&loader->census.frame_ns);
    interner_deinit(&loader->census.task_names);
    vector_deinit(&loader->frame_matches);
    vector_deinit(&loader->stack_matches);
    grafter_deinit(&loader->grafter);
    vector_deinit(&loader->open_blocks);
}

static uint64_t snapshots_of(const struct index_sample *sample)
{
    bool is_snapshot = (sample->state & (SAMPLE_RUNNING | SAMPLE_NO_SNAPSHOT)) == SAMPLE_RUNNING;
    return is_snapshot ? sample->repeats + 1 : 0;
}

/* Clips the sample, counts it, and returns whether it is selected. */
static bool judge(struct pass *pass, struct index_sample *sample)
{
    struct loader *loader = pass->loader;
    unsigned failed = 0;
    if (pass->filters & FILTER_TIME && !selection_clip(&loader->options->selection, sample))
        failed |= FILTER_TIME;
    if (pass->filters & FILTER_TASK && sample->task && !task_table_selects(&pass->tasks, sample))
        failed |= FILTER_TASK;
    /* Where tasks are shown beside threads, they are not what was asked for. */
    return pass_judge(pass, sample, failed, !sample->task || loader->profile.mode == MODE_TASK);
}

static struct error *add_sighting(struct pass *pass, const struct index_sample *sample,
                                  uint32_t stack, struct activity activity)
{
    struct profile *profile = &pass->loader->profile;
    if (!vector_resize(&profile->sightings, interner_count(&profile->threads)))
        return error_no_memory();
    struct sighting *last = &profile->sightings.items[pass->threads[sample->thread].thread];
    /* Such a row hands out CPU time to a stack that the thread has left. */
    bool is_settlement = sample->state & SAMPLE_NO_SNAPSHOT && sample->state & SAMPLE_RUNNING;
    if (!last->stack || (!is_settlement && sample->time_ns >= last->time_ns)) {
        *last =
            (struct sighting){.stack = stack, .state = sample->state, .time_ns = sample->time_ns};
        inspection_import(&pass->importer, sample, activity, last);
    }
    return NULL;
}

static struct activity activity_of(const struct pass *pass, const struct index_sample *sample,
                                   uint32_t state)
{
    if (!pass->situations)
        return (struct activity){.kind =
                                     state & SAMPLE_RUNNING ? ACTIVITY_PYTHON : ACTIVITY_BLOCKED};
    return situation_activity(pass->situations[sample->stack], state,
                              pass->stacks[sample->stack].is_native,
                              pass->threads[sample->thread].is_first);
}

static struct error *add_cost(struct pass *pass, const struct index_sample *sample, uint32_t stack,
                              struct activity activity, struct cost cost)
{
    struct profile *profile = &pass->loader->profile;
    const struct loaded_thread *thread = &pass->threads[sample->thread];
    uint32_t origin = pass_origin(pass, sample, activity);
    bool is_beside = sample->task && profile->mode != MODE_TASK;
    if (!is_beside)
        pass->charges[pass->charge_count++] = (struct charge){stack, origin, cost};

    struct timeline_sample entry = {sample->time_ns, cost.wall_ns, profile_time(profile, &cost),
                                    stack, .origin = 0};
    if (pass->traits & FORMAT_HISTORY) {
        entry.origin = origin;
        entry.cpu_ns = cost.cpu_ns;
        entry.is_snapshot = cost.snapshots;
    }
    bool is_kept =
        pass->traits & FORMAT_HISTORY || (pass->traits & FORMAT_TIMELINE && entry.weight_ns);
    if (!is_kept || pass->is_base)
        return NULL;
    if (pass->reads_sums && !sample->task)
        return replay_note(&pass->replay, sample->number,
                           (struct replayed_sum){thread->thread, stack, origin});
    uint32_t track =
        sample->task ? task_table_lane(&pass->tasks, sample->task, thread->thread, &entry.time_ns)
                     : thread->thread;
    return timeline_add(is_beside ? &profile->task_timeline : &profile->timeline, track, &entry);
}

static uint32_t task_stack(struct pass *pass, const struct index_sample *sample)
{
    struct loader *loader = pass->loader;
    struct profile *profile = &loader->profile;
    uint32_t root = pass->threads[sample->thread].root;
    uint32_t stack = pass->stacks[sample->stack].stack;
    if (loader->options->tasks) {
        AUTO_BUFFER struct buffer name = {0};
        uint32_t text = task_table_name(&pass->tasks, sample->task);
        buffer_printf(&name, "task: %s", profile_text(profile, text));
        root =
            tree_child(&profile->stacks, root, profile_add_marker(profile, buffer_string(&name)));
    }
    stack = root ? grafter_join(&loader->grafter, profile, root, stack) : stack;
    if (sample->state & SAMPLE_READY)
        stack = tree_child(&profile->stacks, stack, profile_add_marker(profile, "[ready to run]"));
    return stack;
}

static struct error *add_task_sample(struct pass *pass, struct index_sample sample)
{
    struct activity activity = activity_of(pass, &sample, sample.state);
    /* gevent's hub is a greenlet, but no task. */
    if (pass->situations && pass->situations[sample.stack].is_hub)
        return NULL;
    if (pass->situations && sample.state & SAMPLE_SUSPENDED)
        activity = task_table_activity(&pass->tasks, pass->situations[sample.stack], &sample);
    sample.time_ns += pass->offset_ns;
    bool is_sighting = pass->traits & FORMAT_SIGHTINGS;
    bool is_beside = pass->loader->profile.mode != MODE_TASK;
    if ((sample.state & SAMPLE_AWAITS_TASKS && !is_sighting) || !judge(pass, &sample))
        return NULL;
    struct index_sample *last = &pass->tasks.tasks[sample.task].last;
    if (is_sighting && (!last->task || sample.time_ns >= last->time_ns))
        *last = sample;
    if (is_sighting || (is_beside && activity.kind == ACTIVITY_IDLE))
        return NULL;
    struct cost cost = {
        .snapshots = snapshots_of(&sample),
        .wall_ns = (uint64_t)sample.wall_ns,
    };
    return add_cost(pass, &sample, task_stack(pass, &sample), activity, cost);
}

static struct error *add_sample(struct pass *pass, struct index_sample sample)
{
    struct loader *loader = pass->loader;
    struct profile *profile = &loader->profile;
    sample.time_ns += pass->offset_ns;
    if (!judge(pass, &sample))
        return NULL;
    struct activity activity = activity_of(pass, &sample, sample.state);
    if (!pass->is_base && !activity_is_running(activity) && activity.kind != ACTIVITY_IDLE)
        loader->census.waiting_ns += (uint64_t)sample.wall_ns;
    if (profile->mode == MODE_GIL && !(sample.state & SAMPLE_HOLDS_GIL) &&
        !(pass->traits & FORMAT_EVERY_MODE))
        return NULL;

    uint32_t stack = pass_stack(pass, &sample);
    if (pass->traits & FORMAT_SIGHTINGS) {
        struct error *error = add_sighting(pass, &sample, stack, activity);
        if (error || !(pass->traits & FORMAT_SNAPSHOT))
            return error;
    }

    struct cost cost = {
        .snapshots = snapshots_of(&sample),
        .cpu_ns = (uint64_t)sample.cpu_ns,
        .wall_ns = (uint64_t)sample.wall_ns,
    };
    /* A thread that waited for a core also ran, and the two are different activities. */
    if (pass->traits & FORMAT_ACTIVITIES && !activity_is_running(activity) &&
        (cost.cpu_ns || cost.snapshots)) {
        uint32_t state = (sample.state & SAMPLE_HOLDS_GIL) | SAMPLE_RUNNING;
        struct error *error = add_cost(pass, &sample, stack, activity_of(pass, &sample, state),
                                       (struct cost){cost.snapshots, .cpu_ns = cost.cpu_ns});
        if (error)
            return error;
        cost = (struct cost){.wall_ns = cost.wall_ns};
    }
    return add_cost(pass, &sample, stack, activity, cost);
}

static struct error *add_batch(struct pass *pass)
{
    struct loader *loader = pass->loader;
    struct error *error = NULL;
    for (size_t i = 0; !error && i < pass->batch_count; i++)
        error = (pass->batch[i].task ? add_task_sample : add_sample)(pass, pass->batch[i]);
    if (!error)
        error =
            profile_add_charges(&loader->profile, pass->charges, pass->charge_count, pass->is_base);
    pass->batch_count = pass->charge_count = 0;
    return error;
}

static struct error *take_row(void *context, const struct index_sample *row)
{
    struct pass *pass = context;
    if (++pass->loader->rows_read % PROGRESS_ROWS == 0)
        progress_show(pass->loader->progress, "reading samples, %.1f million",
                      (double)pass->loader->rows_read / 1e6);
    __builtin_prefetch(&pass->stacks[row->stack]);
    pass->batch[pass->batch_count++] = *row;
    return pass->batch_count == BATCH_SIZE ? add_batch(pass) : NULL;
}

static void describe_recording(struct pass *pass, const struct index *index, int64_t start_unix_ns)
{
    struct loader *loader = pass->loader;
    struct profile *profile = &loader->profile;
    const struct selection *selection = &loader->options->selection;
    if (profile->recording_count++ == 0) {
        uint32_t command = index->recording.command;
        if (!command && index->processes.count > 1)
            command = index->processes.items[1].command;
        profile->command = import_text(&pass->importer, command);
        profile->start_unix_ns = start_unix_ns;
        profile->from_ns = MAX_OF(MIN_OF(selection->from_ns, INDEX_MAX_NS), pass->offset_ns);
    }
    for (uint32_t id = 1; !profile->main_module && id < index->modules.count; id++) {
        if (index->modules.items[id].is_executable)
            profile->main_module = import_module(&pass->importer, id);
    }
    int64_t end_ns = MAX_OF(loader->census.end_ns, pass->offset_ns + index->recording.duration_ns);
    loader->census.end_ns = end_ns;
    profile->until_ns = MAX_OF(MIN_OF(end_ns, selection->until_ns), profile->from_ns);
}

static bool needs_every_row(const struct pass *pass)
{
    return pass->filters & FILTER_TIME || pass->traits & (FORMAT_TIMELINE | FORMAT_SIGHTINGS) ||
           (pass->traits & FORMAT_HISTORY && !(pass->traits & FORMAT_WALL_HISTORY));
}

static struct error *read_samples(struct pass *pass, struct index *index)
{
    struct profile *profile = &pass->loader->profile;
    pass->reads_sums = !needs_every_row(pass) && index_has_sums(index);
    struct error *error = pass->reads_sums ? index_visit_sums(index, take_row, pass)
                                           : index_visit_samples(index, take_row, pass);
    if (!error)
        error = add_batch(pass);
    return error ? error : replay_run(&pass->replay, index, pass->offset_ns, &profile->timeline);
}

static struct error *read_tasks(struct pass *pass, struct index *index)
{
    struct loader *loader = pass->loader;
    struct error *error =
        task_table_init(&pass->tasks, &pass->importer, index, &loader->options->selection,
                        pass->traits & (FORMAT_TIMELINE | FORMAT_HISTORY));
    for (size_t id = 1; !error && pass->filters & FILTER_TASK && id < index->tasks.count; id++) {
        const char *name = index_text(index, index->tasks.items[id].name);
        if (*name && interner_add_string(&loader->census.task_names, name) == INTERNER_NONE)
            error = error_no_memory();
    }
    if (!error)
        error = index_visit_task_samples(index, take_row, pass);
    if (!error)
        error = add_batch(pass);
    if (!error && pass->traits & FORMAT_SIGHTINGS)
        error = task_table_add_sightings(&pass->tasks, pass->stacks);
    return error;
}

static struct error *read_times(struct pass *pass, struct index *index)
{
    bool is_of_tasks = pass->loader->profile.mode == MODE_TASK;
    bool shows_tasks = pass->traits & (FORMAT_AWAITS | FORMAT_SIGHTINGS) && !pass->is_base;
    struct error *error =
        !is_of_tasks || pass->traits & FORMAT_SIGHTINGS ? read_samples(pass, index) : NULL;
    return !error && (is_of_tasks || shows_tasks) ? read_tasks(pass, index) : error;
}

struct error *loader_add(struct loader *loader, struct index *index, int64_t start_unix_ns,
                         bool is_base)
{
    CLEANUP(pass_deinit)
    struct pass pass = {
        .loader = loader,
        .filters = selection_filters(&loader->options->selection),
        .traits = loader->options->format->traits,
        .is_base = is_base,
        .offset_ns = index->recording.start_unix_ns - start_unix_ns,
    };
    struct profile *profile = &loader->profile;
    profile->is_snapshot = index->is_snapshot && pass.traits & FORMAT_SNAPSHOT &&
                           !profile->has_base &&
                           (profile->is_snapshot || !profile->recording_count);
    pass.traits |= profile->is_snapshot ? FORMAT_SIGHTINGS : 0;
    struct error *error = pass_prepare(&pass, index);
    if (error)
        return error;
    if (!profile->period_ns || (uint64_t)index->recording.period_ns < profile->period_ns)
        profile->period_ns = (uint64_t)index->recording.period_ns;
    uint64_t *longest_ns = &profile->longest_period_ns[is_base];
    *longest_ns = MAX_OF(*longest_ns, (uint64_t)index->recording.period_ns);
    if (!is_base)
        describe_recording(&pass, index, start_unix_ns);
    if (!loader->charges_bytes)
        error = read_times(&pass, index);
    if (!error)
        error = memory_load(&pass, index);
    progress_clear(loader->progress);
    return error ? error : profile_error(profile);
}

struct error *loader_finish(struct loader *loader)
{
    return memory_conclude(loader);
}
