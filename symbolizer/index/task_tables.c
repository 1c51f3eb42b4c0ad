#include "symbolizer/index/task_tables.h"

#include "formats/base/duration.h"
#include "formats/raw/sample_state.h"

#define MOST_NAME_BYTES 1024U

void task_tables_deinit(struct task_tables *tables)
{
    map_deinit(&tables->ids);
    map_deinit(&tables->anonymous_ids);
    vector_deinit(&tables->tasks);
    buffer_deinit(&tables->names);
}

static void put_row(struct index_writer *writer, uint32_t id, const struct indexed_task *task,
                    uint64_t time_us)
{
    index_writer_add(
        writer, INDEX_TASK_SAMPLES, index_integer(id), index_integer(time_us * NS_PER_US),
        index_integer((time_us - task->since_us) * NS_PER_US), index_integer(task->state),
        index_integer(task->stack), index_integer(task->tag_set), index_optional(task->awaiter),
        index_optional(task->base));
}

/* Writes the time of a span so far. A running task has its thread's samples for that. */
static void settle(struct task_tables *tables, struct index_writer *writer, uint32_t id,
                   uint32_t extra_state)
{
    struct indexed_task row = tables->tasks.items[id];
    bool has_row = row.state & SAMPLE_SUSPENDED && row.stack != row.base &&
                   (tables->latest_us > row.since_us || extra_state);
    row.state |= extra_state | (row.joined_count ? SAMPLE_AWAITS_TASKS : 0);
    if (has_row)
        put_row(writer, id, &row, tables->latest_us);
    tables->tasks.items[id].since_us = tables->latest_us;
}

static void end_span(struct task_tables *tables, struct index_writer *writer, uint32_t id,
                     uint32_t extra_state)
{
    struct indexed_task *task = &tables->tasks.items[id];
    struct indexed_task *awaiter = &tables->tasks.items[task->awaiter];
    if (!task->state)
        return;
    settle(tables, writer, id, extra_state);
    /* When the recording ends, the awaiter stays what it was. */
    if (task->awaiter && awaiter->span == task->awaiter_span && !extra_state) {
        if (awaiter->joined_count == 1)
            settle(tables, writer, task->awaiter, 0);
        awaiter->joined_count--;
    }
    task->state = task->joined_count = 0;
    task->span++;
}

static void begin_span(struct task_tables *tables, struct index_writer *writer, uint32_t id,
                       const Raw__TaskChange *change)
{
    const uint64_t *known = map_find(&tables->ids, change->awaiter_id);
    uint32_t awaiter_id = known ? (uint32_t)*known : 0;
    struct indexed_task *task = &tables->tasks.items[id];
    struct indexed_task *awaiter = &tables->tasks.items[awaiter_id];
    task->awaiter = awaiter->state & SAMPLE_SUSPENDED ? awaiter_id : 0;
    task->base = task->awaiter ? awaiter->stack : 0;
    task->awaiter_span = awaiter->span;
    if (task->awaiter && !awaiter->joined_count)
        settle(tables, writer, task->awaiter, 0);
    awaiter->joined_count += task->awaiter != 0;
    task->first_awaiter = task->first_awaiter ? task->first_awaiter : task->awaiter;
    task->since_us = tables->latest_us;
    task->state = SAMPLE_NO_SNAPSHOT | (change->sample_state & SAMPLE_LONG_WAIT);
    if (change->state != RAW__TASK_CHANGE__STATE__RUNNING)
        task->state |= SAMPLE_SUSPENDED;
    if (change->state == RAW__TASK_CHANGE__STATE__READY)
        task->state |= SAMPLE_READY;
    tables->first_open = MIN_OF(tables->first_open, id);
}

/* 0 when out of memory. */
static uint32_t find_task(struct task_tables *tables, struct map *ids, uint64_t key,
                          uint32_t thread, ProtobufCBinaryData name)
{
    uint64_t *id = map_slot(ids, key);
    if (!id || *id)
        return id ? (uint32_t)*id : 0;
    struct indexed_task task = {.thread = thread, .name = (uint32_t)tables->names.size};
    buffer_put(&tables->names, name.data, MIN_OF(name.len, MOST_NAME_BYTES));
    buffer_put_u8(&tables->names, 0);
    if (!tables->names.failed && tables->names.size < UINT32_MAX &&
        vector_append(&tables->tasks, task))
        *id = tables->tasks.count - 1;
    return (uint32_t)*id;
}

static bool add_sample(struct task_tables *tables, struct index_writer *writer,
                       const Raw__TaskChange *change, struct task_references references)
{
    const uint64_t *known = map_find(&tables->ids, change->task_id);
    uint32_t id = known ? (uint32_t)*known
                        : find_task(tables, &tables->anonymous_ids, references.thread,
                                    references.thread, (ProtobufCBinaryData){0});
    struct indexed_task row = tables->tasks.items[id];
    row.state = change->sample_state & (SAMPLE_RUNNING | SAMPLE_HOLDS_GIL | SAMPLE_NO_SNAPSHOT);
    row.stack = references.graft(references.context, row.base, change->stack_id);
    row.tag_set = references.tag_set;
    row.since_us = change->time_us - MIN_OF(change->time_us, change->wall_us);
    if (id && row.stack)
        put_row(writer, id, &row, change->time_us);
    return id && row.stack;
}

bool task_tables_add(struct task_tables *tables, struct index_writer *writer,
                     const Raw__TaskChange *change, struct task_references references)
{
    if (!tables->tasks.count && !vector_resize(&tables->tasks, 1))
        return false;
    if (change->state == RAW__TASK_CHANGE__STATE__SAMPLED)
        return add_sample(tables, writer, change, references);
    tables->latest_us = MAX_OF(tables->latest_us, change->time_us);
    if (!references.thread) {
        const uint64_t *id = map_find(&tables->ids, change->task_id);
        if (id)
            end_span(tables, writer, (uint32_t)*id,
                     change->state == RAW__TASK_CHANGE__STATE__CUT_OFF ? SAMPLE_LAST : 0);
        return true;
    }
    uint32_t id = find_task(tables, &tables->ids, change->task_id, references.thread, change->name);
    if (!id)
        return false;
    end_span(tables, writer, id, 0);
    begin_span(tables, writer, id, change);
    struct indexed_task *task = &tables->tasks.items[id];
    task->tag_set = references.tag_set;
    task->stack = change->stack_id
                      ? references.graft(references.context, task->base, change->stack_id)
                      : task->base;
    return task->stack || !change->stack_id;
}

void task_tables_end_spans(struct task_tables *tables, struct index_writer *writer, bool is_last)
{
    for (uint32_t id = MAX_OF(tables->first_open, 1); id < tables->tasks.count; id++)
        end_span(tables, writer, id, is_last ? SAMPLE_LAST : 0);
    tables->first_open = (uint32_t)tables->tasks.count;
}

void task_tables_write(struct task_tables *tables, struct index_writer *writer)
{
    task_tables_end_spans(tables, writer, true);
    for (uint32_t id = 1; id < tables->tasks.count; id++) {
        const struct indexed_task *task = &tables->tasks.items[id];
        index_writer_add(writer, INDEX_TASKS, index_integer(id), index_integer(task->thread),
                         index_string((const char *)tables->names.data + task->name),
                         index_optional(task->first_awaiter));
    }
}
