/*
 * Hostile memory for the readers of tasks, on programs that tests/fuzz/run.sh names. The damage is
 * done between their looks.
 */
#include "recorder/python/tasks/tasks.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stopped_program.h"

#define MOST_LOOKS 4

static uint64_t find_thread(void *context, os_tid own_tid)
{
    (void)context, (void)own_tid;
    return 1;
}

/* Returns how many of the events are of tasks. */
static size_t check_events(const struct buffer *events)
{
    size_t count = 0;
    struct event event;
    for (size_t at = 0, size; at < events->size; at += size) {
        size = event_get(events->data + at, events->size - at, &event);
        require(size);
        if (event.type != EVENT_TASK)
            continue;
        const struct python_frame *frames = event.task.python_frames.data;
        require(event.task.id && event.task.awaiter != event.task.id);
        for (size_t i = 0; i < event.task.python_frames.size / sizeof(*frames); i++)
            require(frames[i].function < EVENT_MAX_SLOTS);
        count++;
    }
    return count;
}

static size_t run(struct os_process *process, struct cursor *input)
{
    AUTO_BUFFER struct buffer events = {0};
    struct python *python = python_create(process, 1, &(struct os_mapping){0}, NULL, &events);
    struct python_thread *thread = python_thread_create(python, process->pid, true);
    struct tasks *tasks = tasks_create(python);
    struct task_look look = {
        .view = memory_view_create(), .time_ns = 1, .has_run = true, .find_thread = find_thread};
    for (int looks = 0; looks < MOST_LOOKS && (!looks || cursor_left(input)); looks++) {
        uint8_t step = stopped_damage(process, input);
        look.is_paused = step == UINT8_MAX;
        look.has_run = step != UINT8_MAX - 1;
        look.time_ns <<= 15;
        tasks_look(tasks, &look);
    }
    memory_view_destroy(look.view);
    tasks_destroy(tasks);
    python_thread_destroy(thread);
    python_destroy(python);
    return check_events(&events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stopped_fuzz("RAWPROF_TASK_PROGRAMS", run, data, size);
    return 0;
}
