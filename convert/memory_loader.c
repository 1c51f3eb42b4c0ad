#include "convert/memory_loader.h"

#include "formats/index/memory_reader.h"

static uint32_t process_of(const struct pass *pass, uint32_t thread)
{
    return profile_thread(&pass->loader->profile, pass->threads[thread].thread).process;
}

/* Resident sizes */

static bool add_size(const struct pass *pass, uint32_t process, int64_t time_ns, uint64_t bytes)
{
    const struct selection *selection = &pass->loader->options->selection;
    time_ns += pass->offset_ns;
    if (!process || (bytes && time_ns >= selection->until_ns))
        return true;
    time_ns = MIN_OF(MAX_OF(time_ns, selection->from_ns), selection->until_ns);
    return resident_add(&pass->loader->profile.resident, process,
                        (struct resident_point){MIN_OF(time_ns, 2 * INDEX_MAX_NS), bytes});
}

static struct error *load_resident(const struct pass *pass, struct index *index)
{
    CLEANUP(index_memory_deinit) struct index_memory memory = {0};
    struct error *error = index_load_memory(index, &memory);
    if (error)
        return error;
    /* By the index's process: the profile's, if any of its threads is selected. */
    AUTO_FREE uint32_t *processes = calloc(index->processes.count, sizeof(*processes));
    if (!processes)
        return error_no_memory();
    for (uint32_t thread = 1; thread < index->threads.count; thread++) {
        if (!pass->threads[thread].failed)
            processes[index->threads.items[thread].process] = process_of(pass, thread);
    }
    bool ok = true;
    int64_t end_ns = index->recording.duration_ns;
    vector_for_each (size, &memory.sizes) {
        ok = ok && add_size(pass, processes[size->process], size->time_ns, size->bytes);
        end_ns = MAX_OF(end_ns, size->time_ns + (size->bytes != 0));
    }
    for (size_t id = 1; id < index->processes.count; id++)
        ok = ok && add_size(pass, processes[id], end_ns, 0);

    struct resident *resident = &pass->loader->profile.resident;
    bool shows_end =
        pass->offset_ns + index->recording.duration_ns <= pass->loader->options->selection.until_ns;
    resident->could_sample = memory.is_of_linux;
    resident->is_cut_off = shows_end && !memory.is_finished;
    resident->was_killed = shows_end && memory.was_killed;
    resident->oom_kills = shows_end ? memory.oom_kills : 0;
    return ok ? NULL : error_no_memory();
}

/* Allocations */

struct reading {
    struct pass *pass;
    struct heap *heap;
    int64_t duration_ns;
    struct map continued; /* The profile's processes that this file takes over from another. */
};

static void reading_deinit(struct reading *reading)
{
    map_deinit(&reading->continued);
}

/* Python's bytes are those of its own allocators, whichever code called them. */
static struct activity activity_of(const struct pass *pass, const struct index_allocation *row)
{
    return (struct activity){
        .kind = row->allocator == ALLOCATOR_PYTHON ? ACTIVITY_PYTHON : ACTIVITY_NATIVE,
        .marks = (pass->situations ? pass->situations[row->stack].marks & MARK_IMPORTING : 0) |
                 (row->allocator == ALLOCATOR_MMAP ? MARK_MAPPED : 0),
    };
}

static struct error *add_block(struct reading *reading, struct heap_block block)
{
    struct loader *loader = reading->pass->loader;
    if ((loader->block_bytes += block.bytes) > INT64_MAX / 2)
        return error_new("the allocations add up to over 4 exabytes, which no format holds");
    bool ok = (block.fate != FATE_OPEN ||
               vector_append(&loader->open_blocks, reading->heap->blocks.count)) &&
              vector_append(&reading->heap->blocks, block);
    return ok ? NULL : error_no_memory();
}

static struct error *take_allocation(void *context, const struct index_allocation *row)
{
    struct reading *reading = context;
    struct pass *pass = reading->pass;
    struct loader *loader = pass->loader;
    const struct selection *selection = &loader->options->selection;
    loader->census.has_allocations[pass->is_base] = true;
    int64_t end_ns = row->fate == FATE_OPEN ? reading->duration_ns : row->end_ns;
    struct heap_block block = {
        .allocated_ns = row->allocated_ns + pass->offset_ns,
        .start_ns = row->start_ns + pass->offset_ns,
        /* One that was never freed is alive in the last moment too. */
        .end_ns = MAX_OF(end_ns, row->start_ns) + pass->offset_ns + (row->fate != FATE_FREED),
        .bytes = row->bytes,
        .size = row->size,
        .thread = pass->threads[row->thread].thread,
        .birth = (uint8_t)row->birth,
        .fate = (uint8_t)row->fate,
        .is_mapped = row->allocator == ALLOCATOR_MMAP,
    };
    bool starts_in_time = block.start_ns < selection->until_ns;
    if (row->birth == BIRTH_CARRIED && starts_in_time &&
        !map_slot(&reading->continued, process_of(pass, row->thread)))
        return error_no_memory();
    if (block.is_mapped && loader->options->no_mmap)
        return NULL;
    bool is_in_time = starts_in_time &&
                      (block.end_ns > selection->from_ns || block.start_ns >= selection->from_ns);
    struct index_sample sample = {row->thread, row->stack, row->tag_set,
                                  .wall_ns = (int64_t)row->bytes};
    if (!pass_judge(pass, &sample, is_in_time ? 0 : FILTER_TIME,
                    mode_counts_bytes(loader->profile.mode)))
        return NULL;
    block.stack = pass_stack(pass, &sample);
    block.origin = pass_origin(pass, &sample, activity_of(pass, row));
    return add_block(reading, block);
}

/* A rotated file declares again what is alive, so the first `count` open blocks end there. */
static void close_continued(struct reading *reading, size_t count)
{
    struct loader *loader = reading->pass->loader;
    size_t kept = 0;
    for (size_t i = 0; i < loader->open_blocks.count; i++) {
        struct heap_block *block = &reading->heap->blocks.items[loader->open_blocks.items[i]];
        uint32_t process = profile_thread(&loader->profile, block->thread).process;
        if (i < count && map_find(&reading->continued, process)) {
            block->fate = FATE_FREED;
            block->goes_on = true;
            block->end_ns = MAX_OF(reading->pass->offset_ns, block->start_ns);
        } else {
            loader->open_blocks.items[kept++] = loader->open_blocks.items[i];
        }
    }
    loader->open_blocks.count = kept;
}

static struct error *load_heap(struct pass *pass, struct index *index)
{
    struct loader *loader = pass->loader;
    CLEANUP(reading_deinit)
    struct reading reading = {pass, &loader->profile.heaps[pass->is_base],
                              .duration_ns = index->recording.duration_ns};
    reading.heap->is_part = pass->filters & ~(unsigned)(FILTER_PID | FILTER_TIME);
    reading.heap->end_ns = MAX_OF(reading.heap->end_ns, pass->offset_ns + reading.duration_ns);
    if (loader->is_in_base != pass->is_base)
        loader->open_blocks.count = 0;
    loader->is_in_base = pass->is_base;
    /* A copy of a file does not continue it. */
    size_t earlier = pass->offset_ns > loader->latest_start_ns ? loader->open_blocks.count : 0;
    loader->latest_start_ns = pass->offset_ns;
    struct error *error = index_visit_allocations(index, take_allocation, &reading);
    if (!error && reading.continued.count)
        close_continued(&reading, earlier);
    return error;
}

struct error *memory_load(struct pass *pass, struct index *index)
{
    enum profile_mode mode = pass->loader->profile.mode;
    struct error *error = NULL;
    if (!pass->is_base && (mode_counts_bytes(mode) || pass->traits & FORMAT_RESIDENT))
        error = load_resident(pass, index);
    if (!error && (mode_counts_bytes(mode) || (pass->traits & FORMAT_HEAP && mode != MODE_TASK)))
        error = load_heap(pass, index);
    return error;
}

static struct error *charge_blocks(struct profile *profile, bool is_base, bool needs_timeline)
{
    const struct heap *heap = &profile->heaps[is_base];
    vector_for_each (block, &heap->blocks) {
        if (!heap_counts(heap, block, mode_measure(profile->mode)))
            continue;
        struct charge charge = {block->stack, block->origin, cost_of_block(block)};
        struct error *error = profile_add_charges(profile, &charge, 1, is_base);
        struct timeline_sample sample = {.time_ns = MAX_OF(block->start_ns, profile->from_ns),
                                         .weight_ns = block->bytes,
                                         .stack = block->stack};
        if (!error && needs_timeline)
            error = timeline_add(&profile->timeline, block->thread, &sample);
        if (error)
            return error;
    }
    return NULL;
}

struct error *memory_conclude(struct loader *loader)
{
    struct profile *profile = &loader->profile;
    const struct selection *selection = &loader->options->selection;
    struct error *error = NULL;
    for (size_t is_base = 0; !error && is_base < ARRAY_COUNT(profile->heaps); is_base++) {
        if (!heap_conclude(&profile->heaps[is_base], selection->from_ns, selection->until_ns))
            return error_no_memory();
        if (loader->charges_bytes)
            error =
                charge_blocks(profile, is_base, loader->options->format->traits & FORMAT_TIMELINE);
    }
    return error ? error : profile_error(profile);
}
