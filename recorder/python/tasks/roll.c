#include "recorder/python/tasks/roll.h"

#include "formats/base/duration.h"
#include "formats/base/hash.h"

#define MAX_TASKS (1U << 18)
#define MAX_AWAITERS 256

/* A loop takes about this long to notice a timer, without being blocked. */
#define TIMER_GRACE_NS (2 * NS_PER_MS)

/* A timer that seems longer overdue when it is first seen may go by another clock. */
#define MOST_OVERDUE_NS (3600 * NS_PER_S)

static void drop_news(struct task *task)
{
    if (!task->news)
        return;
    vector_deinit(&task->news->frames);
    buffer_deinit(&task->news->name);
    free(TAKE(task->news));
}

static void task_destroy(struct task *task)
{
    drop_news(task);
    vector_deinit(&task->evidence.words);
    free(task);
}

void roll_deinit(struct roll *roll)
{
    vector_for_each (task, &roll->all)
        task_destroy(*task);
    vector_deinit(&roll->all);
    map_deinit(&roll->by_address);
    map_deinit(&roll->roots[0]);
    map_deinit(&roll->roots[1]);
}

struct task *roll_get(struct roll *roll, uint64_t address)
{
    struct task *task = map_find_pointer(&roll->by_address, address);
    if (task || roll->all.count >= MAX_TASKS || !vector_reserve(&roll->all, roll->all.count + 1))
        return task;
    task = calloc(1, sizeof(*task));
    if (!task || !map_put(&roll->by_address, address, (uintptr_t)task)) {
        free(task);
        return NULL;
    }
    task->address = address;
    task->index = roll->all.count;
    roll->all.items[roll->all.count++] = task;
    return task;
}

void roll_remove(struct roll *roll, struct task *task)
{
    struct task *last = roll->all.items[--roll->all.count];
    roll->all.items[task->index] = last;
    last->index = task->index;
    map_remove(&roll->by_address, task->address);
    task_destroy(task);
}

bool task_is_overdue(const struct task *task, uint64_t time_ns)
{
    return task->announced_state == TASK_WAITING && task->facts.due_ns &&
           task->facts.due_ns < time_ns;
}

static void note_due_time(struct roll *roll, const struct task *task)
{
    if (task_is_overdue(task, roll->due_ns ? roll->due_ns : UINT64_MAX))
        roll->due_ns = task->facts.due_ns;
}

void roll_find_overdue(struct roll *roll, uint64_t time_ns, task_vector *found)
{
    roll->due_ns = 0;
    vector_for_each (task, &roll->all) {
        if (task_is_overdue(*task, time_ns))
            (void)!vector_append(found, *task);
        else
            note_due_time(roll, *task);
    }
}

static uint64_t root_key(uint64_t frame, uint64_t code)
{
    return hash_mix(hash_mix(0, frame), code) >> 1;
}

uint64_t roll_find_root(const struct roll *roll, uint64_t frame, uint64_t code)
{
    const uint64_t *id = map_find(&roll->roots[0], root_key(frame, code));
    id = id ? id : map_find(&roll->roots[1], root_key(frame, code));
    return id ? *id : 0;
}

/* A snapshot that is still on its way may show it running. */
static void retire_root(struct roll *roll, const struct task *task)
{
    uint64_t key = root_key(task->facts.root_frame, task->facts.root_code);
    const uint64_t *id = map_find(&roll->roots[0], key);
    if (id && *id == task->id && map_put(&roll->roots[1], key, task->id))
        map_remove(&roll->roots[0], key);
}

static void put_span(struct roll *roll, struct task *task, enum task_status state,
                     struct task *awaiter, uint64_t time_ns)
{
    const struct task_news *news = state == TASK_ENDED ? NULL : task->news;
    struct task_event event = {
        .process = roll->process_id,
        .id = task->id,
        .awaiter = awaiter ? awaiter->id : 0,
        .state = state,
    };
    if (news) {
        event.thread = news->thread;
        event.tag_set = news->tag_set;
        event.name = (struct bytes){news->name.data, news->name.size};
        event.python_frames =
            (struct bytes){news->frames.items, news->frames.count * sizeof(struct python_frame)};
    }
    event_put(roll->events, &(struct event){.type = EVENT_TASK, .time_ns = time_ns, .task = event});
    roll->has_orphans |= task->is_awaiter;
    task->is_awaiter = false;
    task->span = state == TASK_ENDED ? 0 : ++roll->last_span;
    task->announced_state = state;
    task->awaiter_span = awaiter ? awaiter->span : 0;
    if (awaiter)
        awaiter->is_awaiter = true;
}

/* Keeps the news only if there is something to announce in it. */
static void take_news(struct roll *roll, struct task *task, uint64_t time_ns)
{
    /* A task that moved while it was read was running, wherever it was before. */
    bool is_torn = !task->evidence.holds;
    struct task_facts facts = task->news->facts;
    /* Tasks can have the same name and the same memory, one after the other. */
    bool is_another =
        facts.identity != task->facts.identity ||
        (facts.root_code && task->facts.root_code && facts.root_code != task->facts.root_code);
    if (is_torn || facts.state == TASK_ENDED || is_another) {
        if (task->span)
            put_span(roll, task, TASK_ENDED, NULL, time_ns);
        if (!is_torn) {
            retire_root(roll, task);
            task->id = 0;
        }
    }
    if (is_torn) {
        drop_news(task);
        return;
    }
    if (facts.state != TASK_ENDED && !task->id)
        task->id = ++roll->last_id;
    /* A running greenlet does not show its frames. */
    if (!facts.root_frame && !is_another) {
        facts.root_frame = task->facts.root_frame;
        facts.root_code = task->facts.root_code;
    } else if (facts.root_frame != task->facts.root_frame) {
        retire_root(roll, task);
    }
    if (task->id && facts.root_frame)
        (void)!map_put(&roll->roots[0], root_key(facts.root_frame, facts.root_code), task->id);
    facts.due_ns = facts.due_ns + MOST_OVERDUE_NS < time_ns || !facts.due_ns
                       ? 0
                       : facts.due_ns + TIMER_GRACE_NS;
    bool is_same = task->span && facts.position == task->facts.position &&
                   task->news->tag_set == task->tag_set;
    task->facts = facts;
    task->tag_set = task->news->tag_set;
    if (is_same || facts.state == TASK_ENDED)
        drop_news(task);
}

static struct task *awaiter_of(const struct roll *roll, const struct task *task)
{
    return task->facts.awaiter ? map_find_pointer(&roll->by_address, task->facts.awaiter) : NULL;
}

static void announce_one(struct roll *roll, struct task *task, uint64_t time_ns)
{
    if (!task->span && !task->news)
        return;
    struct task *awaiter = awaiter_of(roll, task);
    /* In a cycle, the one that is announced first is joined to nothing. */
    if (awaiter && (awaiter->news || !awaiter->span || awaiter->announced_state != TASK_WAITING ||
                    awaiter->facts.position != task->awaiter_position || awaiter == task))
        awaiter = NULL;
    /* It is read again, with its awaiter, when its turn comes. */
    if (task->facts.awaiter && !awaiter)
        task->evidence.holds = false;
    enum task_status state = task->facts.state;
    if (state == TASK_WAITING && task->facts.due_ns && task->facts.due_ns < time_ns)
        state = TASK_READY;
    if (task->news || state != task->announced_state ||
        task->awaiter_span != (awaiter ? awaiter->span : 0))
        put_span(roll, task, state, awaiter, time_ns);
    note_due_time(roll, task);
    drop_news(task);
}

/* After its awaiters. */
static void announce(struct roll *roll, struct task *task, uint64_t time_ns)
{
    struct task *path[MAX_AWAITERS];
    size_t count = 0;
    for (; task && task->announced_in != roll->look && count < MAX_AWAITERS;
         task = awaiter_of(roll, task)) {
        task->announced_in = roll->look;
        path[count++] = task;
    }
    /* A cycle, or a chain too long, is cut at its far end. */
    for (size_t i = 0; task && count && i < count; i++) {
        if (path[i] == task || task->announced_in != roll->look)
            path[count - 1]->facts.awaiter = 0;
    }
    while (count)
        announce_one(roll, path[--count], time_ns);
}

void roll_announce(struct roll *roll, const task_vector *tasks, uint64_t time_ns)
{
    map_clear(&roll->roots[1]);
    vector_for_each (task, tasks) {
        if ((*task)->news)
            take_news(roll, *task, time_ns);
    }
    vector_for_each (task, tasks) {
        const struct task *awaiter = awaiter_of(roll, *task);
        if ((*task)->read_in == roll->look)
            (*task)->awaiter_position =
                awaiter && awaiter->read_in == roll->look ? awaiter->facts.position : 0;
    }
    vector_for_each (task, tasks)
        announce(roll, *task, time_ns);
    for (size_t i = 0; roll->has_orphans && i < roll->all.count; i++) {
        if (roll->all.items[i]->awaiter_span)
            announce(roll, roll->all.items[i], time_ns);
    }
    roll->has_orphans = false;
}
