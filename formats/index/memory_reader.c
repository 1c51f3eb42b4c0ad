#include "formats/index/memory_reader.h"

#include "formats/index/table_reader.h"

static bool read_resident_size(struct row *row)
{
    struct index_memory *memory = row->context;
    struct index_resident_size size;
    size.process = take_reference(row, row->index->processes.count);
    size.time_ns = take_between(row, 0, INDEX_MAX_NS);
    size.bytes = (uint64_t)take_between(row, 0, MOST_BYTES);
    return vector_append(&memory->sizes, size);
}

static bool read_recording(struct row *row)
{
    struct index_memory *memory = row->context;
    memory->is_finished = take_integer(row) != 0;
    memory->is_of_linux = strcmp(index_text(row->index, take_text(row)), "linux") == 0;
    return true;
}

static bool read_counter(struct row *row)
{
    struct index_memory *memory = row->context;
    const char *name = index_text(row->index, take_text(row));
    int64_t value = take_integer(row);
    if (strcmp(name, "killed") == 0)
        memory->was_killed = value != 0;
    else if (strcmp(name, "oom_kills") == 0)
        memory->oom_kills = (uint64_t)value;
    return true;
}

struct error *index_load_memory(struct index *index, struct index_memory *memory)
{
    static const struct table tables[] = {
        {"resident_sizes", "process_id, time_ns, bytes", "rowid", read_resident_size},
        {"recording", "finished, os", "rowid", read_recording},
        {"counters", "name, value", "rowid", read_counter},
    };
    struct error *error = NULL;
    for (size_t i = 0; !error && i < ARRAY_COUNT(tables); i++)
        error = table_read_optional(&tables[i], (struct row){.index = index, .context = memory});
    return error;
}

void index_memory_deinit(struct index_memory *memory)
{
    vector_deinit(&memory->sizes);
}

struct visitor {
    allocation_visitor *visit;
    void *context;
};

static bool read_allocation(struct row *row)
{
    const struct visitor *visitor = row->context;
    struct index_allocation allocation;
    allocation.thread = take_reference(row, row->index->threads.count);
    allocation.stack = take_reference(row, row->index->stacks.count);
    allocation.tag_set = take_tag_set(row);
    /* One from a later release counts as native code's. */
    allocation.allocator = (enum allocator)take_between(row, 0, UINT8_MAX);
    allocation.size = (uint64_t)take_between(row, 1, MOST_BYTES);
    allocation.bytes = (uint64_t)take_between(row, (int64_t)allocation.size, MOST_BYTES);
    allocation.allocated_ns = take_between(row, -INDEX_MAX_NS, INDEX_MAX_NS);
    allocation.start_ns = take_between(row, 0, INDEX_MAX_NS);
    allocation.end_ns = take_between(row, 0, INDEX_MAX_NS);
    allocation.birth = (enum allocation_birth)take_between(row, 0, BIRTH_REMAINDER);
    allocation.fate = (enum allocation_fate)take_between(row, 0, FATE_OPEN);
    if (!row->bad_column)
        row->error = visitor->visit(visitor->context, &allocation);
    return true;
}

struct error *index_visit_allocations(struct index *index, allocation_visitor *visit, void *context)
{
    static const struct table allocations = {
        "allocations",
        "thread_id, stack_id, tag_set_id, allocator, size, bytes, allocated_ns, start_ns, end_ns, "
        "birth, fate",
        "rowid", read_allocation};
    struct visitor visitor = {visit, context};
    return table_read_optional(&allocations, (struct row){.index = index, .context = &visitor});
}
