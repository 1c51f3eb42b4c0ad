/*
 * The tasks that are known, and what the writer has been told of each.
 *
 * What it is told is a span: a task's state, frames, tags and awaiter, from now until its next
 * span. A span is joined to one span of its awaiter. When that ends, all spans below it end too,
 * and awaiters are announced first. So whoever reads them can join each span once, as it comes.
 */
#pragma once

#include "recorder/python/tasks/reading.h"

/* What a reading adds to its facts, until it is announced. */
struct task_news {
    struct task_facts facts;
    VECTOR(struct python_frame) frames;
    struct buffer name;
    uint64_t thread;
    uint32_t tag_set;
};

struct task {
    uint64_t address;
    size_t index; /* In the roll. */
    struct evidence evidence;
    struct task_facts facts;
    struct task_news *news; /* Owned, during a look. */
    uint64_t read_in;       /* The last look that read it, or is going to. */
    bool is_listed;         /* It is in asyncio's weak set. */
    bool is_recent;

    uint64_t id;   /* For the writer; 0 if it has none yet. */
    uint64_t span; /* A serial number; 0 if it is in none. */
    enum task_status announced_state;
    uint32_t tag_set;
    uint64_t awaiter_position; /* Where its awaiter stood when the two were read. */
    uint64_t awaiter_span;
    uint64_t announced_in;
    bool is_awaiter; /* A span is joined to its present one. */
};

typedef VECTOR(struct task *) task_vector;

/* Set the first two members; the rest start as zero. */
struct roll {
    uint64_t process_id;
    struct buffer *events; /* Borrowed. */
    struct map by_address;
    task_vector all; /* Owned. */
    uint64_t look;   /* Counts them. */
    uint64_t last_id;
    uint64_t last_span;

    /* From a hash of a root frame and its code to an id: of living tasks, and of those just ended.
     */
    struct map roots[2];
    uint64_t due_ns;  /* No waiting task's sleep is over sooner. 0 if none sleeps. */
    bool has_orphans; /* A span has ended under which others may stand. */
};

void roll_deinit(struct roll *roll);

/* Whether it is announced as waiting, though its sleep is over. */
bool task_is_overdue(const struct task *task, uint64_t time_ns);

/* Finds or adds. Null if there is no room. */
struct task *roll_get(struct roll *roll, uint64_t address);

/* It must be in no span. */
void roll_remove(struct roll *roll, struct task *task);

/* Takes over the news of these tasks where their evidence holds, and announces what has changed. */
void roll_announce(struct roll *roll, const task_vector *tasks, uint64_t time_ns);

/* Appends the waiting tasks whose sleep is over. Brings due_ns up to date. */
void roll_find_overdue(struct roll *roll, uint64_t time_ns, task_vector *found);

/* The id of the task that has this outermost frame, or 0. */
uint64_t roll_find_root(const struct roll *roll, uint64_t frame, uint64_t code);
