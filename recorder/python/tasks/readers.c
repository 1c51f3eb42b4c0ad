#include "recorder/python/tasks/readers.h"

#include <inttypes.h>

#include "formats/base/hash.h"
#include "recorder/python/dicts.h"
#include "recorder/python/tasks/awaiter.h"
#include "recorder/python/tasks/chain.h"

/* No header has these structures, so the sizes of the live types must bear the offsets out. */
bool readers_learn_asyncio(struct libraries *libraries, const struct reader *reader,
                           uint64_t task_type)
{
    const struct python_layout *layout = reader->layout;
    const struct target *target = &reader->target;
    int minor = layout_minor(layout);
    int size = (uint16_t)target_follow(target, task_type, layout->type_basic_size);
    struct task_layout found;
    int rest; /* Of a task, from its waiter on. */
    if (minor >= 13) {
        found.state = object_field(reader, minor >= 14 ? 11 : 10);
        found.waiter = found.state + 16;
        rest = minor >= 14 ? 48 + 8 * layout->is_free_threaded : 32;
    } else {
        /* Patch releases added fields before these. */
        uint64_t future_type = type_base(reader, task_type);
        found.state = (uint16_t)target_follow(target, future_type, layout->type_dict_offset) - 16;
        found.waiter = (uint16_t)target_follow(target, future_type, layout->type_basic_size);
        rest = minor >= 11 ? 48 : 40;
    }
    if (!type_has_name(reader, task_type, "_asyncio.Task"))
        libraries->troubles |= TROUBLE_TASK_CLASS;
    else if (size != found.waiter + rest || found.state <= 0)
        libraries->troubles |= TROUBLE_ASYNCIO_LAYOUT;
    else
        libraries->asyncio = found;
    return libraries->asyncio.waiter != 0;
}

/* Its end is evidence: asyncio numbers its tasks, so that tells one from the next in its place. */
static bool read_name(struct reading *reading, uint64_t name)
{
    const struct reader *reader = &reading->reader;
    struct sequence text;
    int64_t number;
    if (string_locate(reader, name, &text)) {
        reading_follow(reading, text.data + text.length * text.item_size, -8);
        return string_read(reader, name, MAX_TASK_NAME_LENGTH, &reading->name);
    }
    /* From 3.12 the name is made only when someone asks for it. */
    if (!type_has_name(reader, object_type(reader, name), "int") ||
        !integer_read(reader, name, &number))
        return false;
    reading_field(reading, name, 1);
    buffer_printf(&reading->name, "Task-%" PRId64, number);
    return true;
}

static void read_asyncio_task(struct reading *reading, uint64_t task)
{
    struct task_layout layout = reading->libraries->asyncio;
    struct task_facts *facts = &reading->facts;
    bool is_done = !future_is_pending(reading, task);
    uint64_t waiter = reading_follow(reading, task, layout.waiter);
    uint64_t coroutine = reading_follow(reading, task, layout.waiter + 8);
    uint64_t name = reading_follow(reading, task, layout.waiter + 16);
    reading->context = reading_follow(reading, task, layout.waiter + 24);
    reading->loop = reading_field(reading, task, 0);
    if (is_done || !coroutine)
        return;
    reading->evidence->holds &= read_name(reading, name);
    facts->identity = coroutine;
    facts->state = chain_read(reading, coroutine);
    if (facts->state == TASK_WAITING && (!waiter || !future_is_pending(reading, waiter)))
        facts->state = TASK_READY;
    facts->position = evidence_hash(reading->evidence);
    facts->awaiter = awaiter_find(reading, task);
}

static bool is_named(const struct reading *reading, uint64_t object, const char *type_name)
{
    return type_has_name(&reading->reader, object_type(&reading->reader, object), type_name);
}

/* A nursery's task waits for its children once it has come to the end of the block. */
static uint64_t find_trio_awaiter(struct reading *reading, uint64_t nursery)
{
    const struct reader *reader = &reading->reader;
    uint64_t waits = instance_attribute(reader, nursery, "_parent_waiting_in_aexit");
    int64_t value = 0;
    reading->facts.is_unwatched = true;
    return integer_read(reader, waits, &value) && value
               ? instance_attribute(reader, nursery, "_parent_task")
               : 0;
}

static void read_trio_task(struct reading *reading, uint64_t task, const int *members)
{
    struct task_facts *facts = &reading->facts;
    uint64_t fields[MOST_MEMBERS];
    for (size_t i = 0; i < MOST_MEMBERS; i++) {
        fields[i] = members[i] ? reading_follow(reading, task, members[i]) : 0;
        if (!members[i])
            facts->is_gone = true;
    }
    facts->is_gone |= !fields[TRIO_COROUTINE];
    if (facts->is_gone)
        return;
    reading->evidence->holds &= read_name(reading, fields[TRIO_NAME]);
    reading->context = fields[TRIO_CONTEXT];
    facts->identity = fields[TRIO_COROUTINE];
    facts->state = chain_read(reading, fields[TRIO_COROUTINE]);
    if (facts->state == TASK_WAITING && !is_named(reading, fields[TRIO_NEXT_SEND], "NoneType"))
        facts->state = TASK_READY;
    facts->position = evidence_hash(reading->evidence);
    if (facts->state != TASK_ENDED)
        facts->awaiter = find_trio_awaiter(reading, fields[TRIO_NURSERY]);
}

static void read_greenlet(struct reading *reading, uint64_t greenlet)
{
    const struct reader *reader = &reading->reader;
    struct task_facts *facts = &reading->facts;
    facts->state = chain_read_greenlet(reading, greenlet);
    facts->position = evidence_hash(reading->evidence);
    if (reading->stack.frames.count) {
        facts->root_frame = reading->stack.frames.items->address;
        facts->root_code = reading->stack.frames.items->code;
    }
    /* gevent gives a greenlet a name only when someone asks for it. */
    if (!string_read(reader, instance_attribute(reader, greenlet, "name"), MAX_TASK_NAME_LENGTH,
                     &reading->name))
        buffer_put_string(&reading->name, "Greenlet");
}

void readers_read(struct reading *reading, uint64_t task)
{
    const struct reader *reader = &reading->reader;
    reading->facts = (struct task_facts){.state = TASK_ENDED};
    reading->stack.frames.count = reading->context = reading->loop = reading->native_stack = 0;
    buffer_clear(&reading->name);
    evidence_begin(reading->evidence);

    struct kind_facts kind =
        kinds_of_type(&reading->libraries->kinds, reader,
                      reading_follow(reading, task, reader->layout->object_type));
    if (!reading->evidence->holds) {
        evidence_begin(reading->evidence);
        reading->facts.is_gone = reading->facts.is_unwatched = true;
    } else if (kind.kind == KIND_TASK && reading->libraries->asyncio.waiter) {
        read_asyncio_task(reading, task);
        reading->facts.is_gone = reading->facts.state == TASK_ENDED;
    } else if (kind.kind == KIND_TRIO_TASK) {
        read_trio_task(reading, task, kind.members);
    } else if (kind.kind == KIND_GREENLET) {
        read_greenlet(reading, task);
    } else {
        reading->facts.is_gone = true;
    }
    /* Its tags are in the trie that the context points to. */
    if (reading->facts.state == TASK_WAITING && reading->context)
        reading_follow(reading, reading->context, reader->layout->context_variables);
    reading->facts.identity =
        hash_bytes(reading->facts.identity, reading->name.data, reading->name.size);
}
