/*
 * Follows the tasks and greenlets of one interpreter, and announces their changes. No thread is
 * held for it. docs/tasks.md has the design.
 */
#pragma once

#include "recorder/python/python.h"

struct tasks;

/* Borrows the interpreter. Null when out of memory. */
struct tasks *tasks_create(struct python *python);
void tasks_destroy(struct tasks *tasks);

struct task_look {
    struct memory_view *view; /* Not in use. */
    uint64_t time_ns;
    uint64_t deadline_ns;       /* For reading the tasks that are new or have moved. */
    uint64_t sweep_deadline_ns; /* For checking those that have long stood still. */
    bool has_run;               /* Some thread has, since the last look. */
    bool is_paused;
    /* The sampler's id for a thread, given the process's own. For 0, that of the first thread. */
    uint64_t (*find_thread)(void *context, os_tid own_tid);
    void *context;
};

struct task_report {
    size_t count;      /* Of the tasks that are followed. */
    uint64_t readings; /* Of this look. */
    uint64_t torn;     /* Those that were dropped. */
    uint64_t due_ns;   /* When another look has work to do even if no thread runs; or 0. */
    uint64_t sweep_ns; /* If all tasks have now had their turn: how long that took. Else 0. */
};

struct task_report tasks_look(struct tasks *tasks, const struct task_look *look);

/* Sets which task a snapshot shows running, if any. It is the last one that was read. */
void tasks_find_running(struct tasks *tasks, struct snapshot_event *snapshot);
