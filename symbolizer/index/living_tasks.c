#include "symbolizer/index/living_tasks.h"

#include "formats/base/buffer.h"
#include "formats/base/duration.h"
#include "formats/raw/sample_state.h"

struct living_task {
    Raw__TaskChange change; /* Its name lies in `name`. */
    struct buffer name;
    uint64_t order;        /* Of the change, which came after that of its awaiter. */
    uint64_t epoch_serial; /* Its stack and tags mean nothing in another epoch. */
    uint64_t since_us;
};

static void task_destroy(struct living_task *task)
{
    if (task)
        buffer_deinit(&task->name);
    free(task);
}

void living_tasks_deinit(struct living_tasks *living)
{
    map_for_each (entry, &living->tasks)
        task_destroy(map_find_pointer(&living->tasks, entry->key));
    map_deinit(&living->tasks);
}

static uint32_t state_of_wait(const struct living_task *task, uint64_t now_us)
{
    int64_t waited_ns = (int64_t)((now_us - task->since_us) * NS_PER_US);
    return is_long_wait(waited_ns, (int64_t)(now_us * NS_PER_US)) ? SAMPLE_LONG_WAIT : 0;
}

/* False when out of memory. */
static bool note_change(struct living_tasks *living, uint64_t epoch_serial, Raw__TaskChange *change)
{
    struct living_task *task = map_find_pointer(&living->tasks, change->task_id);
    bool is_restated =
        task && task->epoch_serial != epoch_serial && change->time_us <= living->latest_us;
    living->latest_us = MAX_OF(living->latest_us, change->time_us);
    if (!change->thread_id) {
        map_remove(&living->tasks, change->task_id);
        task_destroy(task);
        return true;
    }
    if (!task) {
        task = calloc(1, sizeof(*task));
        if (!task || !map_put(&living->tasks, change->task_id, (uintptr_t)task)) {
            free(task);
            return false;
        }
        buffer_put(&task->name, change->name.data, change->name.len);
    }
    if (is_restated)
        change->sample_state = state_of_wait(task, living->latest_us);
    else
        task->since_us = living->latest_us;
    task->change = *change;
    task->change.name = (ProtobufCBinaryData){task->name.size, task->name.data};
    task->order = ++living->change_count;
    task->epoch_serial = epoch_serial;
    return !task->name.failed;
}

struct error *living_tasks_note(struct living_tasks *living, struct recording *recording)
{
    for (size_t i = 0; i < recording->tasks->n_changes; i++) {
        Raw__TaskChange *change = recording->tasks->changes[i];
        if (change->state != RAW__TASK_CHANGE__STATE__SAMPLED &&
            !note_change(living, recording->epoch_serial, change))
            return error_no_memory();
    }
    return NULL;
}

static int compare_order(const void *first, const void *second)
{
    uint64_t a = (*(const struct living_task *const *)first)->order;
    uint64_t b = (*(const struct living_task *const *)second)->order;
    return (a > b) - (a < b);
}

struct error *living_tasks_resume(const struct living_tasks *living,
                                  const struct recording *recording, struct indexer *indexer)
{
    AUTO_VECTOR VECTOR(const struct living_task *) known = {0};
    map_for_each (entry, &living->tasks) {
        const struct living_task *task = map_find_pointer(&living->tasks, entry->key);
        const Raw__Thread *thread = recording_thread(recording, task->change.thread_id);
        if (task->epoch_serial == recording->epoch_serial && thread &&
            recording_process(recording, thread->process_id) && !vector_append(&known, task))
            return error_no_memory();
    }
    vector_sort(&known, compare_order);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < known.count; i++) {
        Raw__TaskChange change = known.items[i]->change;
        change.time_us = living->latest_us;
        change.sample_state = state_of_wait(known.items[i], living->latest_us);
        error = indexer_add_tasks(indexer, &(Raw__TaskChange *){&change}, 1);
    }
    return error;
}
