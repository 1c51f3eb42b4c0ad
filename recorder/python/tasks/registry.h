/* Notices which libraries a program imports, and finds the tasks that asyncio has registered. */
#pragma once

#include "recorder/python/tasks/heap.h"

struct set_entry {
    uint64_t key;
    uint64_t hash;
};

/* Zeroed at first. */
struct registry {
    uint64_t interpreter; /* The main one. */
    uint64_t modules;     /* Its sys.modules, and how far that has been searched. */
    uint64_t modules_used;
    uint64_t modules_keys;
    uint64_t modules_searched;
    uint64_t asyncio_tasks; /* The module. */
    bool needs_heap;        /* gevent or Trio is there. */

    uint64_t set;                   /* Of weak references to tasks. */
    VECTOR(struct set_entry) table; /* Its entries, as of the last look. */
    VECTOR(struct set_entry) fresh;

    int list_offset; /* From 3.14: of the list of tasks in a thread state. */
    bool was_broken; /* The last walk of a list was. */
};

void registry_deinit(struct registry *registry);

/* One small read, unless modules have come or gone. Returns whether there can be tasks. */
bool registry_watch_modules(struct registry *registry, struct libraries *libraries,
                            const struct reader *reader, const struct thread_states *states);

/* Appends the tasks that have entered the weak set, and those that have left it. */
void registry_compare_set(struct registry *registry, const struct reader *reader,
                          address_vector *entered, address_vector *left);

/* Says whether a task is known, and has not changed. Then the older ones are known too. */
typedef bool registry_is_known(void *context, uint64_t task);

/* From 3.14: appends the new tasks of each thread's list. */
void registry_walk_lists(struct registry *registry, struct reading *reading,
                         registry_is_known *is_known, void *context, address_vector *found);
