#include "recorder/python/tasks/kinds.h"

#define MAX_BASES 16
#define MAX_TYPES 65536

/* The first row that fits decides. A row fits only if the type has the first of its members. */
static const struct {
    const char *name; /* Without the module's, unless it has a dot. */
    enum kind kind;
    const char *members[MOST_MEMBERS];
} rows[] = {
    {"coroutine", KIND_CYTHON, {"cr_await", "cr_code"}},
    {"generator", KIND_CYTHON, {"gi_yieldfrom", "gi_code"}},
    {"async_generator", KIND_CYTHON, {"ag_await", "ag_code"}},
    {"coroutine", KIND_COROUTINE, {0}},
    {"generator", KIND_COROUTINE, {0}},
    {"async_generator", KIND_COROUTINE, {0}},
    {"coroutine_wrapper", KIND_WRAPPER, {0}},
    {"async_generator_asend", KIND_WRAPPER, {0}},
    {"async_generator_athrow", KIND_WRAPPER, {0}},
    {"anext_awaitable", KIND_WRAPPER, {0}},
    {"_asyncio.Future", KIND_FUTURE, {0}},
    {"_asyncio.Task", KIND_TASK, {0}},
    {"Task", KIND_TRIO_TASK, {"coro", "name", "context", "_parent_nursery", "_next_send_fn"}},
    {"Task", KIND_PYTHON_TASK, {0}},
    {"TaskGroup", KIND_GROUP, {0}},
    {"uvloop.loop.TimerHandle", KIND_TIMER, {0}},
    {"TimerHandle", KIND_TIMER, {"_when"}},
    {"TaskWakeupMethWrapper", KIND_WAKEUP, {0}},
    {"builtin_function_or_method", KIND_BUILTIN, {0}},
    {"function", KIND_FUNCTION, {"__closure__"}},
    {"method", KIND_METHOD, {"__self__"}},
    {"functools.partial", KIND_PARTIAL, {"func", "args"}},
    {"float", KIND_FLOAT, {0}},
    {"frame", KIND_FRAME, {0}},
    {"gevent._gevent_c_greenlet_primitives.SwitchOutGreenletWithLoop", KIND_HUB, {0}},
    {"SwitchOutGreenletWithLoop", KIND_HUB, {0}},
    {"greenlet.greenlet", KIND_GREENLET, {0}},
};

void kinds_deinit(struct kinds *kinds)
{
    map_deinit(&kinds->positions);
    vector_deinit(&kinds->facts);
}

static struct kind_facts match(const struct reader *reader, uint64_t type, const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        if (strcmp(dot && !strchr(rows[i].name, '.') ? dot + 1 : name, rows[i].name) != 0)
            continue;
        struct kind_facts facts = {.kind = rows[i].kind, .type = type};
        for (size_t member = 0; member < MOST_MEMBERS && rows[i].members[member]; member++)
            facts.members[member] = type_find_member(reader, type, rows[i].members[member]);
        if (facts.members[0] || !rows[i].members[0])
            return facts;
    }
    return (struct kind_facts){.kind = KIND_OTHER};
}

struct kind_facts kinds_of_type(struct kinds *kinds, const struct reader *reader, uint64_t type)
{
    const uint64_t *position = map_find(&kinds->positions, type);
    if (position)
        return kinds->facts.items[*position];
    struct kind_facts facts = {.kind = KIND_OTHER};
    uint64_t base = type;
    for (int i = 0; base && i < MAX_BASES; i++, base = type_base(reader, base)) {
        char name[TYPE_NAME_SIZE];
        if (!type_read_name(reader, base, name))
            return facts;
        struct kind_facts found = match(reader, base, name);
        /* A class of the program's may be called Task too, and extend asyncio's. */
        if (found.kind && (!facts.kind || found.kind == KIND_TASK))
            facts = found;
    }
    if (kinds->facts.count < MAX_TYPES && vector_append(&kinds->facts, facts))
        (void)!map_put(&kinds->positions, type, kinds->facts.count - 1);
    return facts;
}
