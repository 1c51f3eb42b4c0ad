/*
 * The search goes from a task to its awaiter, so that it costs the same whatever the number of its
 * siblings. A future has a callback for each party that waits for it. That either wakes a task, or
 * belongs to gather, wait, wait_for, shield or a task group and holds another future, where the
 * search goes on. It is the same in every version.
 */
#include "recorder/python/tasks/awaiter.h"

#include "recorder/python/dicts.h"

#define MAX_FUTURES 32
#define MAX_CALLBACKS 8
#define MAX_CELLS 16

/* Fields of a future. */
enum {
    FIRST_CALLBACK = 1,
    MORE_CALLBACKS = 3,
};

/* The callbacks whose closures hold the next future. AnyIO's holds the group. */
static const char *const closures[][2] = {
    {"gather.<locals>._done_callback", "_done_callback"},
    {"_wait.<locals>._on_completion", "_on_completion"},
    {"shield.<locals>._inner_done_callback", "_inner_done_callback"},
    {"TaskGroup._spawn.<locals>.task_done", "task_done"},
};

struct search {
    struct reading *reading;
    uint64_t futures[MAX_FUTURES];
    size_t count;
};

bool future_is_pending(struct reading *reading, uint64_t future)
{
    enum kind kind = reading_follow_kind(reading, future).kind;
    return (kind != KIND_FUTURE && kind != KIND_TASK) ||
           (uint32_t)reading_follow(reading, future, reading->libraries->asyncio.state) == 0;
}

/* Takes a plain future, or a group, whose task has one while it waits at the end of the block. */
static bool go_on_with(struct search *search, uint64_t object)
{
    struct reading *reading = search->reading;
    if (reading_kind(reading, object).kind == KIND_GROUP) {
        object = instance_attribute(&reading->reader, object, "_on_completed_fut");
        reading->facts.is_unwatched = true;
    }
    bool is_future = reading_kind(reading, object).kind == KIND_FUTURE;
    if (is_future && search->count < MAX_FUTURES)
        search->futures[search->count++] = object;
    return is_future;
}

static bool is_function(struct reading *reading, uint64_t function, const char *name)
{
    const struct reader *reader = &reading->reader;
    int code = object_field(reader, layout_minor(reader->layout) >= 10 ? 4 : 0);
    return reading_follow_kind(reading, function).kind == KIND_FUNCTION &&
           reading_code_is(reading, reading_follow(reading, function, code), name);
}

static void search_closure(struct search *search, uint64_t function, int closure_offset)
{
    struct reading *reading = search->reading;
    const struct reader *reader = &reading->reader;
    bool is_known = false;
    for (size_t i = 0; !is_known && i < ARRAY_COUNT(closures); i++)
        is_known = is_function(reading, function, closures[i][layout_minor(reader->layout) < 11]);
    struct sequence cells;
    if (!is_known ||
        !tuple_locate(reader, reading_follow(reading, function, closure_offset), &cells))
        return;
    for (uint64_t i = 0; i < MIN_OF(cells.length, MAX_CELLS); i++) {
        uint64_t cell = target_follow(&reader->target, cells.data, (int)i * 8);
        if (go_on_with(search, target_follow(&reader->target, cell, object_field(reader, 0))))
            reading_field(reading, reading_follow(reading, cells.data, (int)i * 8), 0);
    }
}

static uint64_t first_item(struct reading *reading, uint64_t tuple)
{
    struct sequence items;
    return tuple_locate(&reading->reader, tuple, &items) && items.length
               ? reading_follow(reading, items.data, 0)
               : 0;
}

/* Returns the task that the callback wakes from its wait for `future`, or 0. */
static uint64_t search_callback(struct search *search, uint64_t future, uint64_t callback)
{
    struct reading *reading = search->reading;
    struct kind_facts facts = reading_follow_kind(reading, callback);
    if (facts.kind == KIND_WAKEUP || facts.kind == KIND_BUILTIN) {
        uint64_t task = reading_field(reading, callback, facts.kind == KIND_BUILTIN);
        if (reading_kind(reading, task).kind == KIND_TASK &&
            reading_follow(reading, task, reading->libraries->asyncio.waiter) == future)
            return task;
    } else if (facts.kind == KIND_FUNCTION) {
        search_closure(search, callback, facts.members[0]);
    } else if (facts.kind == KIND_METHOD) {
        uint64_t self = reading_follow(reading, callback, facts.members[0]);
        if (reading_kind(reading, self).kind == KIND_GROUP)
            go_on_with(search, self);
    } else if (facts.kind == KIND_PARTIAL && facts.members[1] &&
               is_function(reading, reading_follow(reading, callback, facts.members[0]),
                           "_release_waiter")) {
        go_on_with(search,
                   first_item(reading, reading_follow(reading, callback, facts.members[1])));
    }
    return 0;
}

static uint64_t search_future(struct search *search, uint64_t future)
{
    struct reading *reading = search->reading;
    uint64_t first = reading_field(reading, future, FIRST_CALLBACK);
    uint64_t task = first ? search_callback(search, future, first) : 0;
    uint64_t list = task ? 0 : reading_field(reading, future, MORE_CALLBACKS);
    struct sequence more;
    if (!list || !list_locate(&reading->reader, list, &more))
        return task;
    reading_field(reading, list, 0);
    /* Each item is a callback and its context. */
    for (uint64_t i = 0; !task && i < MIN_OF(more.length, MAX_CALLBACKS); i++)
        task = search_callback(search, future,
                               first_item(reading, reading_follow(reading, more.data, (int)i * 8)));
    return task;
}

uint64_t awaiter_find(struct reading *reading, uint64_t task)
{
    struct search search = {reading, {task}, 1};
    uint64_t awaiter = 0;
    for (size_t i = 0; !awaiter && i < search.count; i++)
        awaiter = search_future(&search, search.futures[i]);
    return awaiter;
}
