#include "symbolizer/index/indexer.h"

#include "formats/base/duration.h"
#include "formats/index/sample_packer.h"
#include "formats/raw/sample_state.h"
#include "symbolizer/index/call_sites.h"
#include "symbolizer/index/catalog.h"
#include "symbolizer/index/memory_tables.h"
#include "symbolizer/index/run_tables.h"
#include "symbolizer/index/tag_sets.h"
#include "symbolizer/index/task_tables.h"
#include "symbolizer/index/thread_tables.h"
#include "symbolizer/source/python_lines.h"
#include "symbolizer/source/python_sources.h"

enum {
    /* Later epochs share the stacks of earlier ones, until this many have to be remembered. */
    MOST_SHARED_STACKS = 700000,
    SAMPLES_AHEAD = 16,
};

/* What the ids of the present epoch have become in the index. Each is 0 until it is used. */
struct translation {
    uint64_t epoch_serial;
    struct id_table modules;   /* uint32_t, by mapping */
    struct map jit_modules;    /* By the address of a Raw__Symbol that has an object. */
    struct id_table functions; /* struct python_function */
    struct id_table locations; /* uint32_t, by frame */
    struct id_table stacks;    /* struct index_stack */
    struct id_table tag_sets;  /* uint32_t: the id plus 1 */
    struct map grafts;         /* From a stack of the index and one of the epoch, to both joined. */
    VECTOR(struct python_lines *) decoded_lines;
};

struct python_function {
    uint32_t id;
    uint32_t source; /* Its number among the Python sources. */
    struct python_lines lines;
};

struct index_stack {
    uint32_t id;
    uint32_t location;
    bool is_in_python_call; /* Its innermost Python frame is there, and is not a loader. */
};

struct indexer {
    const struct recording *recording;
    struct index_writer *writer;
    struct sample_packer packer;
    struct catalog catalog;
    struct call_sites call_sites;
    struct python_sources python_sources;
    uint32_t sampled_thread; /* That of the sample that is being added. */
    struct tag_sets tag_sets;
    struct thread_tables thread_tables;
    struct task_tables task_tables;
    struct memory_tables memory_tables;
    struct translation translation;
    struct map shared_stacks; /* From a parent and a location to their stack. */
    uint32_t stack_count;
    VECTOR(uint32_t) new_path; /* Stacks of the epoch that await an id, the leaf first. */
};

static void translation_deinit(struct translation *translation)
{
    vector_for_each (lines, &translation->decoded_lines)
        python_lines_deinit(*lines);
    vector_deinit(&translation->decoded_lines);
    id_table_deinit(&translation->modules);
    map_deinit(&translation->jit_modules);
    id_table_deinit(&translation->functions);
    id_table_deinit(&translation->locations);
    id_table_deinit(&translation->stacks);
    id_table_deinit(&translation->tag_sets);
    map_deinit(&translation->grafts);
}

struct error *indexer_create(const struct recording *recording, const char *path,
                             struct indexer **indexer_ret)
{
    AUTO_FREE struct indexer *indexer = calloc(1, sizeof(*indexer));
    if (!indexer)
        return error_no_memory();
    indexer->recording = recording;
    struct error *error = index_writer_create(path, &indexer->writer);
    if (!error)
        *indexer_ret = TAKE(indexer);
    return error;
}

/* Frees what only the reading of samples needs. */
static void stop_reading(struct indexer *indexer)
{
    sample_packer_deinit(&indexer->packer);
    translation_deinit(&indexer->translation);
    tag_sets_deinit(&indexer->tag_sets);
    map_deinit(&indexer->shared_stacks);
    vector_deinit(&indexer->new_path);
}

void indexer_destroy(struct indexer *indexer)
{
    if (!indexer)
        return;
    stop_reading(indexer);
    index_writer_destroy(indexer->writer);
    catalog_deinit(&indexer->catalog);
    call_sites_deinit(&indexer->call_sites);
    python_sources_deinit(&indexer->python_sources);
    task_tables_deinit(&indexer->task_tables);
    thread_tables_deinit(&indexer->thread_tables);
    memory_tables_deinit(&indexer->memory_tables);
    free(indexer);
}

/* This and the translations that follow yield 0, or null, when out of memory. */
static uint32_t python_location(struct indexer *indexer, const struct raw_frame *frame)
{
    struct translation *translation = &indexer->translation;
    struct python_function *function =
        id_table_slot(&translation->functions, frame->owner, sizeof(*function));
    if (!function)
        return 0;
    const Raw__Function *code = epoch_function(&indexer->recording->epoch, frame->owner);
    if (!function->id) {
        if (!vector_append(&translation->decoded_lines, &function->lines) ||
            !python_lines_decode(&function->lines, code))
            return 0;
        function->id = catalog_python_function(&indexer->catalog, code);
        uint32_t pid =
            thread_tables_pid(&indexer->thread_tables, indexer->recording, indexer->sampled_thread);
        function->source = python_sources_add_code(&indexer->python_sources, code, pid);
    }
    uint32_t line = python_lines_find(&function->lines, frame->offset);
    python_sources_add_line(&indexer->python_sources, function->source, line);
    uint32_t site = call_site_at(code, frame->offset);
    uint32_t location = catalog_python_location(&indexer->catalog, function->id, line, site);
    return call_sites_add_location(&indexer->call_sites, location, code, site) ? location : 0;
}

static uint32_t module_of(struct indexer *indexer, const struct epoch_frame *frame,
                          const Raw__Mapping *mapping)
{
    struct translation *translation = &indexer->translation;
    if (frame->symbol && frame->symbol->object.len) {
        uint64_t *module = map_slot(&translation->jit_modules, (uintptr_t)frame->symbol);
        if (module && !*module)
            *module = catalog_jit_module(&indexer->catalog, frame->symbol);
        return module ? (uint32_t)*module : 0;
    }
    uint32_t *module = id_table_slot(&translation->modules, frame->raw.owner, sizeof(*module));
    if (module && !*module)
        *module = catalog_module(&indexer->catalog, mapping);
    return module ? *module : 0;
}

static uint32_t native_location(struct indexer *indexer, const struct epoch_frame *frame)
{
    const Raw__Mapping *mapping = epoch_mapping(&indexer->recording->epoch, frame->raw.owner);
    uint32_t module = module_of(indexer, frame, mapping);
    uint64_t address = epoch_frame_address(mapping, &frame->raw) - mapping->bias;
    return module ? catalog_native_location(&indexer->catalog, module, address, frame->symbol) : 0;
}

static uint32_t translate_frame(struct indexer *indexer, uint32_t id)
{
    uint32_t *location = id_table_slot(&indexer->translation.locations, id, sizeof(*location));
    if (!location || *location)
        return location ? *location : 0;
    const struct epoch_frame *frame = epoch_frame(&indexer->recording->epoch, id);
    if (frame->raw.kind == RAW_FRAME_PYTHON)
        *location = python_location(indexer, &frame->raw);
    else if (frame->raw.kind == RAW_FRAME_MARKER)
        *location = catalog_marker_location(&indexer->catalog, frame->raw.owner);
    else
        *location = native_location(indexer, frame);
    return *location;
}

static uint32_t add_stack(struct indexer *indexer, uint32_t parent, uint32_t location)
{
    if (indexer->shared_stacks.count >= MOST_SHARED_STACKS)
        map_clear(&indexer->shared_stacks);
    uint64_t *id = map_slot(&indexer->shared_stacks, (uint64_t)parent << 32 | location);
    if (!id || !location || indexer->stack_count == INT32_MAX)
        return 0;
    if (!*id) {
        *id = ++indexer->stack_count;
        if (!call_sites_add_stack(&indexer->call_sites, indexer->stack_count, parent, location))
            return 0;
        index_writer_add(indexer->writer, INDEX_STACKS, index_integer(*id), index_optional(parent),
                         index_integer(location));
    }
    return (uint32_t)*id;
}

/* Takes `is_in_python_call` of a stack's parent, and returns that of the stack. */
static bool note_call(struct indexer *indexer, uint32_t frame_id, bool is_in_python_call)
{
    const struct epoch *epoch = &indexer->recording->epoch;
    const struct raw_frame *frame = &epoch_frame(epoch, frame_id)->raw;
    if (frame->kind != RAW_FRAME_PYTHON)
        return is_in_python_call;
    if (!is_in_python_call) {
        const struct python_function *function =
            id_table_find(&indexer->translation.functions, frame->owner, sizeof(*function));
        python_sources_note_loaded(&indexer->python_sources, function->source);
    }
    return !python_is_loader(epoch_function(epoch, frame->owner));
}

static const struct index_stack *translate_stack(struct indexer *indexer, uint32_t id)
{
    const struct epoch *epoch = &indexer->recording->epoch;
    struct id_table *stacks = &indexer->translation.stacks;
    struct index_stack *stack = NULL;
    for (; id; id = epoch_stack(epoch, id)->parent) {
        stack = id_table_find(stacks, id, sizeof(*stack));
        if (stack && stack->id)
            break;
        if (!vector_append(&indexer->new_path, id))
            return NULL;
    }
    bool is_in_python_call = id && stack->is_in_python_call;
    for (uint32_t parent = id ? stack->id : 0; indexer->new_path.count; parent = stack->id) {
        id = indexer->new_path.items[--indexer->new_path.count];
        stack = id_table_slot(stacks, id, sizeof(*stack));
        if (!stack)
            return NULL;
        stack->location = translate_frame(indexer, epoch_stack(epoch, id)->frame);
        stack->id = add_stack(indexer, parent, stack->location);
        if (!stack->id)
            return NULL;
        is_in_python_call = note_call(indexer, epoch_stack(epoch, id)->frame, is_in_python_call);
        stack->is_in_python_call = is_in_python_call;
    }
    return stack;
}

/* The id plus 1. */
static uint32_t translate_tag_set(struct indexer *indexer, uint32_t raw_id)
{
    const struct recording *recording = indexer->recording;
    uint32_t *slot = id_table_slot(&indexer->translation.tag_sets, raw_id, sizeof(*slot));
    uint32_t id;
    if (slot && !*slot &&
        tag_sets_add(&indexer->tag_sets, indexer->writer, recording->header,
                     epoch_tag_set(&recording->epoch, raw_id), &id))
        *slot = id + 1;
    return slot ? *slot : 0;
}

static bool add_sample(struct indexer *indexer, const struct raw_sample *sample)
{
    uint32_t thread_id = thread_tables_add(&indexer->thread_tables, sample->thread);
    indexer->sampled_thread = thread_id;
    const struct index_stack *stack = thread_id ? translate_stack(indexer, sample->stack) : NULL;
    uint32_t tag_set = translate_tag_set(indexer, sample->tag_set);
    if (!stack || !tag_set)
        return false;
    /* The index promises that times rise, whatever the raw file does. */
    struct listed_thread *thread = &indexer->thread_tables.threads.items[thread_id - 1];
    thread->time_us = MAX_OF(thread->time_us, sample->time_us);
    /* Like rec, count no row that only carries time. */
    indexer->catalog.leaf_samples.items[stack->location] += !(sample->state & SAMPLE_NO_SNAPSHOT);
    if ((sample->state & (SAMPLE_RUNNING | SAMPLE_NO_SNAPSHOT)) == SAMPLE_RUNNING)
        call_sites_add_sample(&indexer->call_sites, stack->id);
    index_writer_add(indexer->writer, INDEX_SAMPLES, index_integer(thread_id),
                     index_integer(thread->time_us * NS_PER_US),
                     index_integer(sample->wall_us * NS_PER_US),
                     index_integer(sample->cpu_us * NS_PER_US), index_integer(sample->state),
                     index_integer(stack->id), index_integer(tag_set - 1));
    struct packed_sample packed = {{thread_id, stack->id, tag_set - 1, sample->state},
                                   thread->time_us,
                                   sample->wall_us,
                                   sample->cpu_us};
    sample_packer_add(&indexer->packer, indexer->writer, &packed);
    return true;
}

static void enter_epoch(struct indexer *indexer)
{
    if (indexer->translation.epoch_serial == indexer->recording->epoch_serial)
        return;
    translation_deinit(&indexer->translation);
    task_tables_end_spans(&indexer->task_tables, indexer->writer, false);
    indexer->translation.epoch_serial = indexer->recording->epoch_serial;
}

/* Once the translation of a stack is in the cache, what its sample counts in can follow. */
static inline __attribute__((always_inline)) void prefetch_counts(const struct indexer *indexer,
                                                                  uint32_t raw_stack)
{
    const struct index_stack *stack =
        id_table_find(&indexer->translation.stacks, raw_stack, sizeof(*stack));
    if (stack && stack->id) {
        __builtin_prefetch(&indexer->catalog.leaf_samples.items[stack->location]);
        call_sites_prefetch(&indexer->call_sites, stack->id);
    }
}

struct error *indexer_add_samples(struct indexer *indexer)
{
    const struct recording *recording = indexer->recording;
    enter_epoch(indexer);
    const struct raw_sample *samples = recording->block.samples.items;
    for (size_t i = 0, count = recording->block.samples.count; i < count; i++) {
        id_table_prefetch(&indexer->translation.stacks,
                          samples[MIN_OF(i + SAMPLES_AHEAD, count - 1)].stack,
                          sizeof(struct index_stack));
        prefetch_counts(indexer, samples[MIN_OF(i + SAMPLES_AHEAD / 2, count - 1)].stack);
        if (!add_sample(indexer, &samples[i]))
            return error_no_memory();
    }
    return index_writer_check(indexer->writer);
}

static uint32_t graft_stack(void *context, uint32_t base, uint32_t raw_id)
{
    struct indexer *indexer = context;
    const struct epoch *epoch = &indexer->recording->epoch;
    struct map *grafts = &indexer->translation.grafts;
    uint64_t prefix = (uint64_t)base << 32;
    const uint64_t *known = NULL;
    for (; raw_id && !(known = map_find(grafts, prefix | raw_id));
         raw_id = epoch_stack(epoch, raw_id)->parent) {
        if (!vector_append(&indexer->new_path, raw_id))
            return 0;
    }
    uint32_t stack = known ? (uint32_t)*known : base;
    while (indexer->new_path.count) {
        raw_id = indexer->new_path.items[--indexer->new_path.count];
        stack =
            add_stack(indexer, stack, translate_frame(indexer, epoch_stack(epoch, raw_id)->frame));
        if (!stack || !map_put(grafts, prefix | raw_id, stack))
            return 0;
    }
    return stack;
}

struct error *indexer_add_tasks(struct indexer *indexer, Raw__TaskChange *const *changes,
                                size_t count)
{
    enter_epoch(indexer);
    for (size_t i = 0; i < count; i++) {
        const Raw__TaskChange *change = changes[i];
        struct task_references references = {.graft = graft_stack, .context = indexer};
        if (change->thread_id) {
            references.thread = thread_tables_add(&indexer->thread_tables, change->thread_id);
            indexer->sampled_thread = references.thread;
            references.tag_set = translate_tag_set(indexer, change->tag_set_id);
            if (!references.thread || !references.tag_set--)
                return error_no_memory();
        }
        if (!task_tables_add(&indexer->task_tables, indexer->writer, change, references))
            return error_no_memory();
    }
    return index_writer_check(indexer->writer);
}

static bool find_site(struct indexer *indexer, const Raw__HeapChange *change,
                      struct allocation_site *site_ret)
{
    struct thread_tables *threads = &indexer->thread_tables;
    uint32_t thread = change->thread_id ? thread_tables_add(threads, change->thread_id)
                                        : thread_tables_add_ended(threads, change->process_id);
    indexer->sampled_thread = thread;
    const struct index_stack *stack = thread ? translate_stack(indexer, change->stack_id) : NULL;
    uint32_t tag_set = translate_tag_set(indexer, change->tag_set_id);
    if (!stack || !tag_set)
        return false;
    *site_ret = (struct allocation_site){thread, stack->id, tag_set - 1};
    return true;
}

static struct error *add_heap(struct indexer *indexer)
{
    const struct recording *recording = indexer->recording;
    struct memory_tables *tables = &indexer->memory_tables;
    enter_epoch(indexer);
    for (size_t i = 0; i < recording->heap->n_changes; i++) {
        const Raw__HeapChange *change = recording->heap->changes[i];
        struct allocation_site site = {0};
        if ((memory_tables_needs_site(tables, change) && !find_site(indexer, change, &site)) ||
            !memory_tables_add_change(tables, indexer->writer, change, recording->epoch_serial,
                                      site))
            return error_no_memory();
    }
    return index_writer_check(indexer->writer);
}

struct error *indexer_add_step(struct indexer *indexer, enum recording_step step)
{
    const struct recording *recording = indexer->recording;
    if (step == RECORDING_SAMPLES)
        return indexer_add_samples(indexer);
    if (step == RECORDING_TASKS)
        return indexer_add_tasks(indexer, recording->tasks->changes, recording->tasks->n_changes);
    if (step == RECORDING_HEAP)
        return add_heap(indexer);
    if (step == RECORDING_SIZES &&
        !memory_tables_add_sizes(&indexer->memory_tables, recording->sizes))
        return error_no_memory();
    return NULL;
}

const char *indexer_temporary_path(const struct indexer *indexer)
{
    return index_writer_temporary_path(indexer->writer);
}

struct error *indexer_end_samples(struct indexer *indexer, size_t first_warning)
{
    sample_packer_finish(&indexer->packer, indexer->writer);
    stop_reading(indexer);
    task_tables_write(&indexer->task_tables, indexer->writer);
    call_sites_write(&indexer->call_sites, indexer->writer);
    call_sites_deinit(&indexer->call_sites);
    uint64_t last_us = MAX_OF(indexer->task_tables.latest_us, indexer->memory_tables.latest_us);
    vector_for_each (thread, &indexer->thread_tables.threads)
        last_us = MAX_OF(last_us, thread->time_us);
    if (!thread_tables_write(&indexer->thread_tables, indexer->recording, indexer->writer) ||
        !run_tables_write(indexer->writer, indexer->recording, last_us * NS_PER_US, first_warning))
        return error_no_memory();
    memory_tables_write(&indexer->memory_tables, indexer->writer,
                        &indexer->thread_tables.processes);
    index_writer_settle(indexer->writer);
    return index_writer_check(indexer->writer);
}

struct error *indexer_want_code(struct indexer *indexer, struct resolver *resolver,
                                struct coverage *coverage_ret)
{
    return catalog_want(&indexer->catalog, resolver, coverage_ret);
}

struct error *indexer_commit(struct indexer *indexer, const struct search_paths *paths,
                             struct coverage *coverage)
{
    struct source_output sources = {.writer = indexer->writer, .paths = paths};
    CLEANUP(native_sources_deinit) struct native_sources native = {0};
    struct error *error = catalog_write(&indexer->catalog, &sources, &native, coverage);
    if (error)
        return error;
    python_sources_write(&indexer->python_sources, &sources);
    native_sources_write(&native, &indexer->python_sources.files, &sources);
    return sources.failed ? error_no_memory() : index_writer_commit(indexer->writer);
}

struct error *indexer_finish(struct indexer *indexer, struct resolver *resolver,
                             size_t first_warning, struct coverage *coverage_ret)
{
    struct error *error = indexer_end_samples(indexer, first_warning);
    if (!error)
        error = indexer_want_code(indexer, resolver, coverage_ret);
    if (!error)
        error = resolver_run(resolver);
    return error ? error : indexer_commit(indexer, resolver->paths, coverage_ret);
}
