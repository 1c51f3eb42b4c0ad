/* Tells the objects that tasks are made of by the names of their types, or of the types' bases. */
#pragma once

#include "formats/base/map.h"
#include "recorder/python/values.h"

enum kind {
    KIND_OTHER,
    KIND_COROUTINE, /* Or a generator, of either sort. */
    KIND_WRAPPER,   /* Of one, which is its first field. */
    KIND_CYTHON,    /* A coroutine or generator of Cython's. Members: what it awaits, its code. */
    KIND_FUTURE,
    KIND_TASK,
    KIND_PYTHON_TASK, /* asyncio's own fallback, written in Python. */
    KIND_GROUP,       /* asyncio's TaskGroup, or AnyIO's. */
    KIND_TIMER,       /* Member: the float that says when. uvloop's has none. */
    KIND_WAKEUP,      /* To 3.9: the callback that wakes a task, which is its first field. */
    KIND_BUILTIN,
    KIND_FUNCTION, /* Member: the closure. */
    KIND_METHOD,   /* Member: self. */
    KIND_PARTIAL,  /* Members: the function, the arguments. */
    KIND_FLOAT,
    KIND_FRAME,
    KIND_GREENLET,
    KIND_HUB,       /* The greenlet that runs gevent's loop. */
    KIND_TRIO_TASK, /* Members: as in enum trio_member. */
};

enum trio_member {
    TRIO_COROUTINE,
    TRIO_NAME,
    TRIO_CONTEXT,
    TRIO_NURSERY,
    TRIO_NEXT_SEND,
    MOST_MEMBERS,
};

struct kind_facts {
    enum kind kind;
    uint64_t type;             /* The one that has the name. */
    int members[MOST_MEMBERS]; /* Offsets, or 0. */
};

/* What is known of the types met so far. A zeroed one is empty. */
struct kinds {
    struct map positions; /* By type. */
    VECTOR(struct kind_facts) facts;
};

/* Leaves it empty and usable. Needed now and then, since a class can take another's address. */
void kinds_deinit(struct kinds *kinds);

struct kind_facts kinds_of_type(struct kinds *kinds, const struct reader *reader, uint64_t type);
