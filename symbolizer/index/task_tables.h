/*
 * Turns the changes of tasks into the tables `tasks` and `task_samples`, and joins each task's
 * stack to that of its awaiter. A zeroed set is empty.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "formats/index/index_writer.h"
#include "schema/raw.pb-c.h"

struct indexed_task {
    uint32_t thread;
    uint32_t name;          /* An offset in `names`. */
    uint32_t first_awaiter; /* This and the next are ids in the index. */

    /* Its present span. */
    uint32_t awaiter;
    uint32_t state; /* Bits of enum sample_state; 0 if it is in none. */
    uint32_t base;  /* The awaiter's stack, on which its own stands. */
    uint32_t stack;
    uint32_t tag_set;
    uint32_t span; /* Counts them. */
    uint32_t awaiter_span;
    uint32_t joined_count; /* Of the spans that stand on it. */
    uint64_t since_us;
};

struct task_tables {
    struct map ids;                    /* By the raw file's id. */
    struct map anonymous_ids;          /* By thread. */
    VECTOR(struct indexed_task) tasks; /* By id, from 1. */
    struct buffer names;
    uint32_t first_open; /* No task before this one is in a span. */
    uint64_t latest_us;
};

/* The ids in the index of what a change refers to. */
struct task_references {
    uint32_t thread;
    uint32_t tag_set;
    /* The change's stack on top of `base`, which may be 0. Yields 0 when out of memory. */
    uint32_t (*graft)(void *context, uint32_t base, uint32_t raw_stack);
    void *context;
};

void task_tables_deinit(struct task_tables *tables);

/* False when out of memory. */
MUST_USE bool task_tables_add(struct task_tables *tables, struct index_writer *writer,
                              const Raw__TaskChange *change, struct task_references references);

/* Ends all spans, as an epoch does. The next declares again those that go on. */
void task_tables_end_spans(struct task_tables *tables, struct index_writer *writer, bool is_last);

/* Writes `tasks`, after the last change. */
void task_tables_write(struct task_tables *tables, struct index_writer *writer);
