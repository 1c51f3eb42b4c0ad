/*
 * A look checks the evidence of the tasks that moved lately, finds new ones, and checks the others
 * in turn for as long as there is time. Those that have changed are read, with their awaiters. Then
 * all the new evidence is checked, and what still holds is announced.
 */
#include "recorder/python/tasks/tasks.h"

#include "formats/base/duration.h"
#include "recorder/python/interpreter.h"
#include "recorder/python/tasks/loops.h"
#include "recorder/python/tasks/readers.h"
#include "recorder/python/tasks/registry.h"
#include "recorder/python/tasks/roll.h"

#define RECENT_TASKS 128U
#define CHECKED_TOGETHER 128U
#define SWEPT_TOGETHER 512U

/* What the view holds of the program is given up after this many readings. */
#define READINGS_PER_VIEW 512U

#define KINDS_LIFE_NS (2 * NS_PER_S)
#define HEAP_SWEEP_PAUSE_NS (5 * NS_PER_S)
#define UNUSED_HEAP_LOOKS 8U
#define MOST_CODE_FLAGS 65536U
#define CODE_IS_COROUTINE 0x80U
#define LARGEST_STACK (UINT64_C(64) << 20)

struct tasks {
    struct python *python;
    struct libraries libraries;
    unsigned troubles_said;
    uint64_t kinds_since_ns;
    struct registry registry;
    struct loops loops;
    struct heap heap;
    bool uses_heap; /* A task that only the heap shows has been seen waiting. */
    uint64_t heap_swept_ns;
    struct roll roll;
    uint64_t tags_state;
    struct map code_flags; /* By fingerprint. */

    uint64_t recent[RECENT_TASKS]; /* Addresses. */
    size_t recent_count;           /* Ever added. */
    size_t turn;                   /* The next of the roll to be checked. */
    size_t unchecked;              /* How many are still to be, since a thread last ran. */
    uint64_t turns_since_ns;
    address_vector unread; /* For lack of time. */

    /* Of the present look. */
    const struct task_look *look;
    struct task_report report;
    bool has_more; /* The next has work to do, even if no thread runs. */
    struct reading reading;
    struct evidence_check check;
    task_vector checked;
    task_vector changed;
};

struct tasks *tasks_create(struct python *python)
{
    struct tasks *tasks = calloc(1, sizeof(*tasks));
    if (!tasks)
        return NULL;
    tasks->python = python;
    tasks->roll.process_id = python->codes.process_id;
    tasks->roll.events = python->codes.events;
    tasks->reading.libraries = &tasks->libraries;
    return tasks;
}

void tasks_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;
    kinds_deinit(&tasks->libraries.kinds);
    registry_deinit(&tasks->registry);
    vector_deinit(&tasks->loops.known);
    roll_deinit(&tasks->roll);
    map_deinit(&tasks->code_flags);
    vector_deinit(&tasks->unread);
    vector_deinit(&tasks->reading.stack.frames);
    buffer_deinit(&tasks->reading.name);
    evidence_check_deinit(&tasks->check);
    vector_deinit(&tasks->checked);
    vector_deinit(&tasks->changed);
    free(tasks);
}

static void begin_view(struct tasks *tasks)
{
    memory_view_begin(tasks->look->view, tasks->python->process, &(struct read_plan){0},
                      &(struct os_read){0});
}

static void renew_view(struct tasks *tasks)
{
    memory_view_end(tasks->look->view, NULL);
    begin_view(tasks);
}

/* Choosing what to read */

static void want_reading(struct tasks *tasks, struct task *task)
{
    if (task && task->read_in != tasks->roll.look && vector_append(&tasks->changed, task))
        task->read_in = tasks->roll.look;
}

static struct task *enrol(struct tasks *tasks, uint64_t address)
{
    struct task *task = roll_get(&tasks->roll, address);
    tasks->libraries.troubles |= task ? 0 : TROUBLE_TOO_MANY;
    return task;
}

static void add_check(struct tasks *tasks, struct task *task)
{
    if (task && task->read_in != tasks->roll.look && vector_append(&tasks->checked, task))
        evidence_check_add(&tasks->check, &task->evidence);
}

static void run_checks(struct tasks *tasks)
{
    evidence_check_run(&tasks->check, tasks->python->process);
    vector_for_each (item, &tasks->checked) {
        struct task *task = *item;
        if (!task->evidence.holds || task->facts.is_unwatched ||
            task_is_overdue(task, tasks->look->time_ns))
            want_reading(tasks, task);
    }
    tasks->checked.count = 0;
}

static void check_recent(struct tasks *tasks)
{
    for (size_t i = 0; i < MIN_OF(tasks->recent_count, RECENT_TASKS); i++)
        add_check(tasks, map_find_pointer(&tasks->roll.by_address, tasks->recent[i]));
    run_checks(tasks);
}

/* While the loop is blocked, nothing in memory changes when a sleep is over. */
static void check_timers(struct tasks *tasks)
{
    AUTO_VECTOR task_vector overdue = {0};
    if (!tasks->look->has_run && tasks->roll.due_ns && tasks->roll.due_ns < tasks->look->time_ns)
        roll_find_overdue(&tasks->roll, tasks->look->time_ns, &overdue);
    vector_for_each (task, &overdue)
        want_reading(tasks, *task);
}

static void note_recent(struct tasks *tasks, struct task *task)
{
    if (task->is_recent)
        return;
    uint64_t *place = &tasks->recent[tasks->recent_count++ % RECENT_TASKS];
    struct task *oldest = map_find_pointer(&tasks->roll.by_address, *place);
    if (oldest)
        oldest->is_recent = false;
    *place = task->address;
    task->is_recent = true;
}

static void check_in_turn(struct tasks *tasks)
{
    const task_vector *all = &tasks->roll.all;
    const struct task_look *look = tasks->look;
    do {
        for (size_t count = 0; count < CHECKED_TOGETHER && tasks->unchecked; tasks->unchecked--) {
            if (tasks->turn >= all->count) {
                tasks->report.sweep_ns = look->time_ns - tasks->turns_since_ns;
                tasks->turns_since_ns = look->time_ns;
                tasks->turn = 0;
            }
            struct task *task = all->items[tasks->turn++];
            count += !task->is_recent;
            if (!task->is_recent)
                add_check(tasks, task);
        }
        run_checks(tasks);
    } while (tasks->unchecked && os_now_ns() < look->sweep_deadline_ns);
    /* Time in which nothing was left to check is no delay. */
    if (!tasks->unchecked)
        tasks->turns_since_ns = tasks->report.sweep_ns = 0;
}

static bool is_known(void *context, uint64_t address)
{
    struct tasks *tasks = context;
    struct task *task = map_find_pointer(&tasks->roll.by_address, address);
    add_check(tasks, task);
    run_checks(tasks);
    return task && task->read_in != tasks->roll.look;
}

static void find_in_set(struct tasks *tasks)
{
    AUTO_VECTOR address_vector entered = {0};
    AUTO_VECTOR address_vector left = {0};
    registry_compare_set(&tasks->registry, &tasks->reading.reader, &entered, &left);
    vector_for_each (address, &left) {
        struct task *task = map_find_pointer(&tasks->roll.by_address, *address);
        if (task)
            task->is_listed = false;
    }
    vector_for_each (address, &entered) {
        struct task *task = enrol(tasks, *address);
        if (!task)
            break;
        task->is_listed = true;
        if (!task->span && reading_kind(&tasks->reading, *address).kind == KIND_PYTHON_TASK)
            tasks->libraries.troubles |= TROUBLE_TASK_CLASS;
        add_check(tasks, task);
    }
    vector_for_each (address, &left) {
        struct task *task = map_find_pointer(&tasks->roll.by_address, *address);
        if (task && !task->is_listed)
            want_reading(tasks, task);
    }
}

static void find_in_heap(struct tasks *tasks, address_vector *found)
{
    const struct task_look *look = tasks->look;
    const struct python *python = tasks->python;
    struct reading *reading = &tasks->reading;
    /* 3.8 keeps the lists in _PyRuntime. */
    uint64_t owner = layout_minor(reading->reader.layout) == 8 ? python->located.interpreters
                                                               : tasks->registry.interpreter;
    if (reading->reader.layout->is_free_threaded)
        tasks->libraries.troubles |= TROUBLE_NO_HEAP_LISTS;
    if (reading->reader.layout->is_free_threaded ||
        (!tasks->heap.heads[0] && !heap_locate(&tasks->heap, &reading->reader.target, owner)))
        return;
    /* Many programs import these libraries and never use them. */
    if (!tasks->uses_heap && look->has_run && tasks->roll.look % UNUSED_HEAP_LOOKS != 1) {
        tasks->has_more = true;
        return;
    }
    heap_find_young(&tasks->heap, reading, found);
    if (tasks->heap_swept_ns && look->time_ns < tasks->heap_swept_ns + HEAP_SWEEP_PAUSE_NS)
        return;
    /* The first sweep is urgent: it finds all that waited before the recording began. */
    uint64_t deadline_ns = tasks->heap_swept_ns ? look->sweep_deadline_ns : look->deadline_ns;
    bool is_complete;
    do
        is_complete = heap_sweep(&tasks->heap, reading, SWEPT_TOGETHER, found);
    while (!is_complete && tasks->heap.swept_node && os_now_ns() < deadline_ns);
    tasks->has_more |= !is_complete && !tasks->heap_swept_ns;
    if (is_complete)
        tasks->heap_swept_ns = look->time_ns;
}

static void find_new(struct tasks *tasks)
{
    AUTO_VECTOR address_vector found = {0};
    if (tasks->registry.set)
        find_in_set(tasks);
    if (tasks->registry.set && layout_minor(tasks->reading.reader.layout) >= 14)
        registry_walk_lists(&tasks->registry, &tasks->reading, is_known, tasks, &found);
    if (tasks->registry.needs_heap)
        find_in_heap(tasks, &found);
    vector_for_each (address, &found)
        add_check(tasks, enrol(tasks, *address));
    run_checks(tasks);
}

/* Reading */

/* A pthread_t lies at the top of its thread's stack, unless it is the first thread's. */
static os_tid find_owner_of_stack(const struct python *python, uint64_t address)
{
    uint64_t nearest = LARGEST_STACK;
    os_tid tid = python->states.main_tid;
    map_for_each (entry, &python->threads) {
        uint64_t distance = thread_states_ident(&python->states, (os_tid)entry->key) - address;
        if (address && distance < nearest) {
            tid = (os_tid)entry->key;
            nearest = distance;
        }
    }
    return tid;
}

/* Names the frames and tags, which may announce them. False if they are torn. */
static bool complete_news(struct tasks *tasks, struct task_news *news, os_tid tid)
{
    struct python *python = tasks->python;
    struct reading *reading = &tasks->reading;
    struct python_stack stack = {0};
    struct thread_state state = {
        .ident = thread_states_ident(&python->states, tid),
        .context = reading->context,
    };
    if (news->facts.state == TASK_EXECUTING)
        reading->stack.frames.count = state.context = 0;
    bool is_whole = code_table_resolve(&python->codes, &reading->reader, &reading->stack, &stack) &&
                    tags_read(&python->tags, &reading->reader, &state, &stack);
    news->frames.items = stack.frames.items;
    news->frames.count = stack.frames.count;
    news->tag_set = stack.tag_set;
    news->thread = tasks->look->find_thread(tasks->look->context, tid);
    buffer_put(&news->name, reading->name.data, reading->name.size);
    return is_whole && news->thread;
}

static void read_task(struct tasks *tasks, struct task *task)
{
    struct reading *reading = &tasks->reading;
    struct task_news *news = task->news = calloc(1, sizeof(*task->news));
    if (!news)
        return;
    reading->evidence = &task->evidence;
    readers_read(reading, task->address);
    /* No evidence covers a group's attributes, so they must come from pages newer than the task. */
    if (reading->facts.is_unwatched && reading->facts.awaiter &&
        (reading->facts.awaiter != task->facts.awaiter ||
         reading->facts.identity != task->facts.identity)) {
        renew_view(tasks);
        readers_read(reading, task->address);
    }
    os_tid tid = reading->loop && reading->facts.state != TASK_ENDED
                     ? loops_find_thread(&tasks->loops, &reading->reader, &tasks->python->states,
                                         reading->loop)
                     : find_owner_of_stack(tasks->python, reading->native_stack);
    /* Its loop may run again, with no change to the task. */
    bool is_stranded = reading->loop && reading->facts.state != TASK_ENDED && !tid;
    news->facts = is_stranded ? (struct task_facts){.is_unwatched = true} : reading->facts;
    tasks->uses_heap |= reading->facts.state == TASK_WAITING && !reading->loop;
    if (task->evidence.holds && news->facts.state != TASK_ENDED)
        task->evidence.holds = complete_news(tasks, news, tid);
    if (task->evidence.holds && news->facts.awaiter)
        want_reading(tasks, enrol(tasks, news->facts.awaiter));
    if (!task->evidence.holds || news->facts.position != task->facts.position)
        note_recent(tasks, task);
    evidence_check_add(&tasks->check, &task->evidence);
}

static void read_changed(struct tasks *tasks)
{
    size_t chosen = tasks->changed.count;
    bool has_time = true;
    renew_view(tasks);
    for (size_t i = 0; i < tasks->changed.count; i++) {
        struct task *task = tasks->changed.items[i];
        if (has_time && i && i % READINGS_PER_VIEW == 0) {
            has_time = os_now_ns() < tasks->look->deadline_ns;
            renew_view(tasks);
        }
        /* Those beyond the chosen are awaiters, without which the others would be of less use. */
        if (has_time || i >= chosen) {
            read_task(tasks, task);
        } else {
            task->read_in = 0;
            (void)!vector_append(&tasks->unread, task->address);
        }
    }
    /* A task that loops quickly can be torn in the same way twice, but hardly three times. */
    evidence_check_run(&tasks->check, tasks->python->process);
    vector_for_each (task, &tasks->changed) {
        if ((*task)->news)
            evidence_check_add(&tasks->check, &(*task)->evidence);
    }
    evidence_check_run(&tasks->check, tasks->python->process);
    vector_for_each (task, &tasks->changed) {
        tasks->report.readings += (*task)->news != NULL;
        tasks->report.torn += (*task)->news && !(*task)->evidence.holds;
    }
}

static void survey(struct tasks *tasks)
{
    const struct task_look *look = tasks->look;
    if (look->time_ns > tasks->kinds_since_ns + KINDS_LIFE_NS) {
        kinds_deinit(&tasks->libraries.kinds);
        tasks->kinds_since_ns = look->time_ns;
    }
    tasks->reading.reader = python_reader(tasks->python, look->view);
    begin_view(tasks);
    if (loops_check(&tasks->loops, &tasks->reading.reader, &tasks->python->states) ||
        tasks->tags_state != tasks->python->tags.process_state) {
        tasks->tags_state = tasks->python->tags.process_state;
        vector_for_each (task, &tasks->roll.all)
            want_reading(tasks, *task);
    }
    check_recent(tasks);
    check_timers(tasks);
    vector_for_each (address, &tasks->unread)
        want_reading(tasks, map_find_pointer(&tasks->roll.by_address, *address));
    tasks->unread.count = 0;
    find_new(tasks);
    tasks->unchecked =
        look->has_run ? tasks->roll.all.count : MIN_OF(tasks->unchecked, tasks->roll.all.count);
    if (!tasks->turns_since_ns)
        tasks->turns_since_ns = look->time_ns;
    check_in_turn(tasks);
    read_changed(tasks);
    memory_view_end(look->view, NULL);
}

/* Ends every span, as if each task had been found torn. */
static void suspend(struct tasks *tasks)
{
    vector_for_each (item, &tasks->roll.all) {
        struct task *task = *item;
        task->evidence.holds = false;
        if (task->span && vector_append(&tasks->changed, task))
            task->news = calloc(1, sizeof(*task->news));
    }
    tasks->tags_state = ~tasks->python->tags.process_state;
}

static void say_troubles(struct tasks *tasks)
{
    static const char *const texts[] = {
        "this build of asyncio has a layout that rec does not know, so its tasks are not recorded",
        "tasks that do not extend asyncio's C class Task are not recorded while they wait",
        "this release of greenlet has a layout that rec does not know, so none is seen waiting",
        "waiting greenlets and Trio's tasks cannot be found in a free-threaded Python",
        "the program has more than 262,144 tasks, and the rest are not recorded",
    };
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        if ((tasks->libraries.troubles & ~tasks->troubles_said) >> i & 1)
            event_put_notice(tasks->roll.events, "%s", texts[i]);
    }
    tasks->troubles_said = tasks->libraries.troubles;
}

struct task_report tasks_look(struct tasks *tasks, const struct task_look *look)
{
    struct reader direct = python_reader(tasks->python, NULL);
    tasks->report = (struct task_report){0};
    tasks->has_more = false;
    bool can_have_tasks = layout_minor(direct.layout) >= 8 &&
                          registry_watch_modules(&tasks->registry, &tasks->libraries, &direct,
                                                 &tasks->python->states);
    if (can_have_tasks) {
        tasks->look = look;
        tasks->roll.look++;
        tasks->changed.count = 0;
        (look->is_paused ? suspend : survey)(tasks);
        roll_announce(&tasks->roll, &tasks->changed, look->time_ns);
        vector_for_each (item, &tasks->changed) {
            struct task *task = *item;
            tasks->has_more |= !task->evidence.holds;
            if (task->facts.is_gone && task->evidence.holds && !task->is_listed && !task->span)
                roll_remove(&tasks->roll, task);
        }
    }
    say_troubles(tasks);
    tasks->report.count = tasks->roll.all.count;
    if (tasks->has_more || tasks->unchecked || tasks->unread.count)
        tasks->report.due_ns = look->time_ns;
    else
        tasks->report.due_ns = tasks->roll.due_ns;
    tasks->report.due_ns = look->is_paused ? 0 : tasks->report.due_ns;
    return tasks->report;
}

/* Running tasks */

static bool is_coroutine(struct tasks *tasks, const struct raw_python_frame *frame)
{
    struct reader reader = python_reader(tasks->python, NULL);
    const struct python_layout *layout = reader.layout;
    if (tasks->code_flags.count >= MOST_CODE_FLAGS)
        map_clear(&tasks->code_flags);
    uint64_t *flags = map_slot(&tasks->code_flags, frame->fingerprint);
    int offset =
        layout->chain >= CHAIN_CFRAMES ? object_field(&reader, 4) : layout->code_first_line - 4;
    if (flags && !*flags)
        *flags = target_follow(&reader.target, frame->code, offset) | 1;
    return flags && *flags & CODE_IS_COROUTINE;
}

void tasks_find_running(struct tasks *tasks, struct snapshot_event *snapshot)
{
    size_t most = snapshot->python_frames.size / sizeof(struct python_frame);
    uint32_t count = 0;
    bool has_loop = tasks->uses_heap || loops_any_runs(&tasks->loops);
    if (!has_loop && !tasks->roll.roots[0].count)
        return;
    /* One that began after the last look is not known, but its outermost coroutine shows it. */
    vector_for_each (frame, &tasks->python->raw.frames) {
        if (frame->is_unstarted)
            continue;
        if (++count > most || !frame->code)
            break;
        snapshot->task = roll_find_root(&tasks->roll, frame->address, frame->code);
        if (snapshot->task || (has_loop && is_coroutine(tasks, frame)))
            snapshot->task_frames = count;
        if (snapshot->task)
            break;
    }
}
