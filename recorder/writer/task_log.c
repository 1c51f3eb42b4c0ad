#include "recorder/writer/task_log.h"

#include "formats/base/duration.h"
#include "schema/raw.pb-c.h"

#define TASK_ID_BITS 40

struct logged_task {
    uint64_t process;
    uint64_t order; /* Of its last change, which came after that of its awaiter. */
    Raw__TaskChange change;
    struct buffer name;
};

static uint64_t key_of(uint64_t process, uint64_t id)
{
    return process << TASK_ID_BITS | id;
}

static void task_destroy(struct logged_task *task)
{
    if (task)
        buffer_deinit(&task->name);
    free(task);
}

void task_log_deinit(struct task_log *log)
{
    map_for_each (entry, &log->tasks)
        task_destroy(map_find_pointer(&log->tasks, entry->key));
    map_for_each (entry, &log->runs)
        free(map_find_pointer(&log->runs, entry->key));
    map_deinit(&log->tasks);
    map_deinit(&log->runs);
    vector_deinit(&log->ended);
}

static void put(Raw__TaskChange change, uint64_t time_ns, struct epoch *epoch)
{
    change.time_us = epoch_file_time(epoch, time_ns) / NS_PER_US;
    batch_declare(epoch->batch, DECLARE_TASK_CHANGE, &change.base);
}

/* With its name, as the first change of a task in an epoch has it. */
static void introduce(const struct logged_task *task, uint64_t time_ns, struct epoch *epoch)
{
    Raw__TaskChange change = task->change;
    change.name = message_bytes(task->name.data, task->name.size);
    put(change, time_ns, epoch);
}

static uint64_t file_id(const struct task_log *log, uint64_t process, uint64_t id)
{
    const struct logged_task *task = id ? map_find_pointer(&log->tasks, key_of(process, id)) : NULL;
    return task ? task->change.task_id : 0;
}

static struct logged_task *add_task(struct task_log *log, const struct task_event *event)
{
    struct logged_task *task = malloc(sizeof(*task));
    if (!task || !map_put(&log->tasks, key_of(event->process, event->id), (uintptr_t)task)) {
        free(task);
        return NULL;
    }
    *task = (struct logged_task){.process = event->process, .change = RAW__TASK_CHANGE__INIT};
    task->change.task_id = ++log->last_id;
    buffer_put(&task->name, event->name.data, event->name.size);
    return task;
}

static uint32_t build_stack(struct process *process, struct bytes frames, struct epoch *epoch)
{
    const struct python_frame *frame = frames.data;
    uint32_t stack = 0;
    for (size_t i = 0; i < frames.size / sizeof(*frame); i++) {
        uint32_t function =
            slots_id(&process->functions, frame[i].function, DECLARE_FUNCTION, epoch);
        stack = epoch_push(epoch, stack,
                           function ? frame_key_of(RAW_FRAME_PYTHON, function, frame[i].offset)
                                    : marker_key(RAW_MARKER_TRUNCATED));
    }
    return stack;
}

static void end_task(struct task_log *log, uint64_t key, bool is_cut_off, uint64_t time_ns,
                     struct epoch *epoch)
{
    struct logged_task *task = map_find_pointer(&log->tasks, key);
    if (!task || task->change.state == RAW__TASK_CHANGE__STATE__ENDED)
        return;
    Raw__TaskChange end = RAW__TASK_CHANGE__INIT;
    end.task_id = task->change.task_id;
    end.state = is_cut_off ? RAW__TASK_CHANGE__STATE__CUT_OFF : RAW__TASK_CHANGE__STATE__ENDED;
    put(end, time_ns, epoch);
    task->change.state = RAW__TASK_CHANGE__STATE__ENDED;
    batch_check(epoch->batch, vector_append(&log->ended, key));
}

void task_log_change(struct task_log *log, struct process *process, uint64_t thread,
                     const struct task_event *event, uint64_t time_ns, struct epoch *epoch)
{
    uint64_t key = key_of(event->process, event->id);
    struct logged_task *task = map_find_pointer(&log->tasks, key);
    bool is_new = !task || task->change.state == RAW__TASK_CHANGE__STATE__ENDED;
    if (event->state == TASK_ENDED || (is_new && !thread)) {
        end_task(log, key, false, time_ns, epoch);
        return;
    }
    task = task ? task : add_task(log, event);
    if (!batch_check(epoch->batch, task))
        return;
    Raw__TaskChange *change = &task->change;
    if (thread) {
        change->thread_id = thread;
        change->stack_id = build_stack(process, event->python_frames, epoch);
        change->tag_set_id = slots_id(&process->tag_sets, event->tag_set, DECLARE_TAG_SET, epoch);
    }
    change->state = (Raw__TaskChange__State)event->state;
    change->awaiter_id = file_id(log, event->process, event->awaiter);
    task->order = ++log->change_count;
    if (is_new)
        introduce(task, time_ns, epoch);
    else
        put(*change, time_ns, epoch);
}

/* The end of a stack, from the outermost of its last `frames` Python frames on. */
static uint32_t inner_part(struct epoch *epoch, uint32_t stack, uint32_t frames)
{
    AUTO_VECTOR VECTOR(frame_key) path = {0};
    size_t count = 0;
    for (; stack && frames; stack = epoch->stacks.items[stack].parent) {
        frame_key frame = epoch->stacks.items[stack].frame;
        if (!batch_check(epoch->batch, vector_append(&path, frame)))
            return 0;
        if ((frame >> FRAME_OFFSET_BITS & 3) == RAW_FRAME_PYTHON) {
            count = path.count;
            frames--;
        }
    }
    for (stack = 0; count;)
        stack = epoch_push(epoch, stack, path.items[--count]);
    return stack;
}

void task_log_sample(struct task_log *log, struct task_sample sample,
                     const struct snapshot_event *snapshot, uint64_t time_ns, struct epoch *epoch)
{
    uint32_t stack = inner_part(epoch, sample.stack, sample.frames);
    task_log_forget_thread(log, sample.thread);
    if (!stack)
        return;
    Raw__TaskChange *run = malloc(sizeof(*run));
    if (!batch_check(epoch->batch, run && map_put(&log->runs, sample.thread, (uintptr_t)run))) {
        free(run);
        return;
    }
    raw__task_change__init(run);
    run->state = RAW__TASK_CHANGE__STATE__SAMPLED;
    run->task_id = file_id(log, sample.process, snapshot->task);
    run->thread_id = sample.thread;
    run->stack_id = stack;
    run->tag_set_id = sample.tag_set;
    run->sample_state = snapshot->state & (SAMPLE_RUNNING | SAMPLE_HOLDS_GIL);
    task_log_continue(log, sample.thread, time_ns, snapshot->wall_ns, epoch);
    run->sample_state |= SAMPLE_NO_SNAPSHOT;
}

void task_log_continue(struct task_log *log, uint64_t thread, uint64_t time_ns, uint64_t wall_ns,
                       struct epoch *epoch)
{
    Raw__TaskChange *run = map_find_pointer(&log->runs, thread);
    if (!run)
        return;
    run->wall_us = (wall_ns + NS_PER_US / 2) / NS_PER_US;
    put(*run, time_ns, epoch);
}

void task_log_forget_thread(struct task_log *log, uint64_t thread)
{
    free(map_find_pointer(&log->runs, thread));
    map_remove(&log->runs, thread);
}

void task_log_end_process(struct task_log *log, uint64_t process, uint64_t time_ns,
                          struct epoch *epoch)
{
    map_for_each (entry, &log->tasks) {
        if (((struct logged_task *)(uintptr_t)entry->value)->process == process)
            end_task(log, entry->key, true, time_ns, epoch);
    }
}

void task_log_flush(struct task_log *log, uint64_t time_ns, struct epoch *epoch)
{
    for (size_t i = 0; i < log->ended_before; i++) {
        struct logged_task *task = map_find_pointer(&log->tasks, log->ended.items[i]);
        if (task && task->change.state == RAW__TASK_CHANGE__STATE__ENDED) {
            map_remove(&log->tasks, log->ended.items[i]);
            task_destroy(task);
        }
    }
    log->ended.count -= log->ended_before;
    for (size_t i = 0; i < log->ended.count; i++)
        log->ended.items[i] = log->ended.items[i + log->ended_before];
    log->ended_before = log->ended.count;
    log->until_ns = time_ns;
    if (log->tasks.count)
        put((Raw__TaskChange)RAW__TASK_CHANGE__INIT, time_ns, epoch);
}

static void carry_ids(Raw__TaskChange *change, struct epoch *epoch, const struct epoch *earlier)
{
    change->stack_id = epoch_carry_stack(epoch, earlier, change->stack_id);
    change->tag_set_id = epoch_carry_tag_set(epoch, earlier, change->tag_set_id);
}

static int compare_order(const void *first, const void *second)
{
    uint64_t a = (*(struct logged_task *const *)first)->order;
    uint64_t b = (*(struct logged_task *const *)second)->order;
    return (a > b) - (a < b);
}

void task_log_carry(struct task_log *log, struct epoch *epoch, const struct epoch *earlier)
{
    AUTO_VECTOR VECTOR(struct logged_task *) living = {0};
    map_for_each (entry, &log->runs)
        carry_ids(map_find_pointer(&log->runs, entry->key), epoch, earlier);
    map_for_each (entry, &log->tasks) {
        struct logged_task *task = map_find_pointer(&log->tasks, entry->key);
        if (task->change.state != RAW__TASK_CHANGE__STATE__ENDED)
            batch_check(epoch->batch, vector_append(&living, task));
    }
    vector_sort(&living, compare_order);
    vector_for_each (task, &living) {
        carry_ids(&(*task)->change, epoch, earlier);
        introduce(*task, log->until_ns, epoch);
    }
}
