/* One reading of one task or greenlet, and what the readers of each library share. */
#pragma once

#include "recorder/event.h"
#include "recorder/python/frames.h"
#include "recorder/python/tasks/evidence.h"
#include "recorder/python/tasks/kinds.h"

#define MAX_TASK_NAME_LENGTH 256

/* Why some of a program's tasks cannot be read. Each is said once. */
enum task_trouble {
    TROUBLE_ASYNCIO_LAYOUT = 1,
    TROUBLE_TASK_CLASS = 2,
    TROUBLE_GREENLET_LAYOUT = 4,
    TROUBLE_NO_HEAP_LISTS = 8,
    TROUBLE_TOO_MANY = 16,
};

/* Where asyncio's C structures keep what is read. The coroutine, name and context follow. */
struct task_layout {
    int state;
    int waiter;
};

/* What is learnt of one interpreter's libraries. Zeroed at first. */
struct libraries {
    struct kinds kinds;
    struct task_layout asyncio; /* Zero until it is known. */
    int greenlet_top_frame;     /* In a greenlet's C++ state. Likewise. */
    unsigned troubles;          /* Bits of enum task_trouble. */
};

/* What a reading leaves for later looks. */
struct task_facts {
    enum task_status state; /* TASK_ENDED also for one that is gone, or has yet to start. */
    bool is_gone;           /* The memory holds no task any more. */
    bool is_unwatched;      /* It rests on more than its evidence, and is read anew each time. */
    uint64_t identity;      /* Differs from that of an earlier task at the same address. */
    uint64_t position;      /* A hash of where it waits. */
    uint64_t awaiter;       /* The task that waits for this one, or 0. */
    uint64_t due_ns;        /* When its sleep is over, or 0. */
    uint64_t root_frame;    /* By which a thread is found to be running it. */
    uint64_t root_code;
};

struct reading {
    struct reader reader; /* Through a view, so that the same read gives the same bytes. */
    struct libraries *libraries;
    struct evidence *evidence; /* Whatever finds the task torn clears its `holds`. */

    struct task_facts facts;
    struct raw_python_stack stack; /* Outermost first. */
    struct buffer name;
    uint64_t context;
    uint64_t loop;         /* asyncio's. */
    uint64_t native_stack; /* A greenlet's: an address in its thread's stack. */
};

/* A pointer in a struct, which becomes part of the evidence. */
static inline uint64_t reading_follow(struct reading *reading, uint64_t base, int offset)
{
    return evidence_follow(reading->evidence, &reading->reader.target, base, offset);
}

/* Likewise, by the number that object_field takes. */
static inline uint64_t reading_field(struct reading *reading, uint64_t object, int number)
{
    return reading_follow(reading, object, object_field(&reading->reader, number));
}

static inline struct kind_facts reading_kind(struct reading *reading, uint64_t object)
{
    return kinds_of_type(&reading->libraries->kinds, &reading->reader,
                         object_type(&reading->reader, object));
}

/*
 * Likewise, and the type becomes evidence. Use it wherever the kind decides the result: the view's
 * copy of the page can be older than the object.
 */
static inline struct kind_facts reading_follow_kind(struct reading *reading, uint64_t object)
{
    uint64_t type =
        object ? reading_follow(reading, object, reading->reader.layout->object_type) : 0;
    return kinds_of_type(&reading->libraries->kinds, &reading->reader, type);
}

static inline bool reading_code_is(const struct reading *reading, uint64_t code, const char *name)
{
    const struct reader *reader = &reading->reader;
    return string_equals(reader, target_follow(&reader->target, code, reader->layout->code_name),
                         name);
}
