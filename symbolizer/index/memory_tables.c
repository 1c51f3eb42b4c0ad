#include "symbolizer/index/memory_tables.h"

#include "formats/base/duration.h"
#include "formats/index/allocation.h"

void memory_tables_deinit(struct memory_tables *tables)
{
    vector_deinit(&tables->sizes);
    vector_deinit(&tables->living);
    map_deinit(&tables->positions);
    map_deinit(&tables->process_ends);
}

bool memory_tables_add_sizes(struct memory_tables *tables, const Raw__ResidentSizes *list)
{
    for (size_t i = 0; i < list->n_sizes; i++) {
        const Raw__ResidentSize *size = list->sizes[i];
        tables->latest_us = MAX_OF(tables->latest_us, size->time_us);
        if (!vector_append(&tables->sizes,
                           (struct saved_size){size->process_id, size->time_us, size->kibibytes}))
            return false;
    }
    return true;
}

/* Writes its row, and puts the last of the living in its place. Its process's end overrules. */
static void close_allocation(struct memory_tables *tables, struct index_writer *writer,
                             size_t position, enum allocation_fate fate)
{
    struct living_allocation *living = &tables->living.items[position];
    const uint64_t *ended_us = map_find(&tables->process_ends, living->process);
    fate = ended_us ? FATE_LEAKED : fate;
    uint64_t end_us = MAX_OF(ended_us ? *ended_us : tables->heap_us, living->start_us);
    index_writer_add(
        writer, INDEX_ALLOCATIONS, index_integer(living->site.thread),
        index_integer(living->site.stack), index_integer(living->site.tag_set),
        index_integer(living->allocator), index_integer(living->size), index_integer(living->bytes),
        index_integer((uint64_t)living->allocated_us * NS_PER_US),
        index_integer(living->start_us * NS_PER_US),
        fate == FATE_OPEN ? (struct index_value){0} : index_integer(end_us * NS_PER_US),
        index_integer(living->birth), index_integer(fate));
    map_remove(&tables->positions, living->id);
    *living = tables->living.items[--tables->living.count];
    uint64_t *moved = map_find(&tables->positions, living->id);
    if (moved)
        *moved = position;
}

/* What an epoch has not taken over belongs to a process that has ended, or its free was lost. */
static void sweep(struct memory_tables *tables, struct index_writer *writer, uint64_t epoch)
{
    for (size_t position = tables->living.count; position-- > 0;) {
        if (tables->living.items[position].epoch != epoch)
            close_allocation(tables, writer, position, FATE_FREED);
    }
    tables->swept_epoch = epoch;
}

static bool open_allocation(struct memory_tables *tables, const Raw__HeapChange *change,
                            uint64_t epoch, struct allocation_site site)
{
    bool is_kept = change->kind == RAW__HEAP_CHANGE__KIND__KEPT;
    bool is_carried = is_kept && !tables->swept_epoch;
    struct living_allocation living = {
        .id = change->id,
        .process = change->process_id,
        .epoch = epoch,
        .allocated_us = (int64_t)change->time_us - (is_kept ? (int64_t)change->age_us : 0),
        .size = change->size,
        .bytes = change->weight,
        .site = site,
        .allocator = (uint8_t)change->allocator,
        .birth = is_carried ? BIRTH_CARRIED
                 : is_kept  ? BIRTH_REMAINDER
                            : BIRTH_ALLOCATED,
    };
    living.start_us = is_carried ? (uint64_t)MAX_OF(living.allocated_us, 0) : tables->heap_us;
    return vector_append(&tables->living, living) &&
           map_put(&tables->positions, change->id, tables->living.count - 1);
}

bool memory_tables_needs_site(const struct memory_tables *tables, const Raw__HeapChange *change)
{
    return change->kind == RAW__HEAP_CHANGE__KIND__ALLOCATED ||
           (change->kind == RAW__HEAP_CHANGE__KIND__KEPT &&
            !map_find(&tables->positions, change->id));
}

bool memory_tables_add_change(struct memory_tables *tables, struct index_writer *writer,
                              const Raw__HeapChange *change, uint64_t epoch,
                              struct allocation_site site)
{
    if (change->kind != RAW__HEAP_CHANGE__KIND__KEPT && tables->swept_epoch != epoch)
        sweep(tables, writer, epoch);
    tables->heap_us = MAX_OF(tables->heap_us, change->time_us);
    tables->latest_us = MAX_OF(tables->latest_us, change->time_us);
    if (change->kind == RAW__HEAP_CHANGE__KIND__ENDED)
        return map_put(&tables->process_ends, change->process_id, tables->heap_us);
    const uint64_t *position = map_find(&tables->positions, change->id);
    if (position && change->kind == RAW__HEAP_CHANGE__KIND__KEPT) {
        tables->living.items[*position].epoch = epoch;
        return true;
    }
    if (position)
        close_allocation(tables, writer, *position, FATE_FREED);
    return !site.stack || open_allocation(tables, change, epoch, site);
}

void memory_tables_write(struct memory_tables *tables, struct index_writer *writer,
                         const struct interner *processes)
{
    while (tables->living.count)
        close_allocation(tables, writer, tables->living.count - 1, FATE_OPEN);
    vector_for_each (size, &tables->sizes) {
        uint32_t position = interner_find(processes, &size->process, sizeof(size->process));
        if (position != INTERNER_NONE)
            index_writer_add(writer, INDEX_RESIDENT_SIZES, index_integer(position + 1),
                             index_integer(size->time_us * NS_PER_US),
                             index_integer(size->kibibytes * 1024));
    }
}
