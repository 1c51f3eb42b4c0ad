/* What a capture needs to know of a process's program and of its threads, in order to read them. */
#pragma once

#include "formats/base/map.h"
#include "recorder/probe_format.h"
#include "recorder/python/python.h"
#include "recorder/python/tasks/tasks.h"
#include "recorder/space/code_map.h"

struct program {
    struct os_process *os; /* Borrowed, as is the next. */
    struct buffer *events;
    struct os_image image;

    /* The rest is zero until program_open. */
    uint64_t id;
    struct map subjects; /* By tid. Borrowed. */
    struct code_map code;
    uint64_t next_search_ns; /* For a mapping that holds an unknown address. */
    bool may_be_loading;     /* No snapshot has confirmed the mappings since they were read. */
    struct python *python;
    struct tasks *tasks; /* Owned, and of that interpreter. The sampler makes it. */
    uint64_t python_base;
    bool has_new_python; /* For the sampler to clear. */

    /* What the probe copies for every thread, because a reading once missed it. */
    struct memory_range probe_ranges[PROBE_MAX_RANGES];
    size_t probe_ranges_learnt;
};

/* A thread, as captures see it. */
struct subject {
    struct program *program; /* Borrowed, as is the next. */
    struct os_thread *os;
    os_tid tid;
    bool is_first;

    /* The rest is zero until subject_open. */
    uint64_t id;
    uint64_t stack_root; /* The outermost frame that unwinding has reached, or 0. Only a hint. */
    struct python_thread *python;
    struct read_plan plan;
    unsigned torn_in_a_row;

    struct probe_orders *orders; /* Borrowed from the probe; null if it is not watched. */
    bool has_old_orders;
    uint32_t owed_ticks; /* Of samples that were dropped. The next one stands for them. */
    unsigned missed_in_a_row;
    uint64_t last_miss_ns;
};

/* Reads the mappings, looks for Python, and announces what it finds under this id. */
void program_open(struct program *program, uint64_t id);

/* After its subjects. It may be opened again. */
void program_close(struct program *program);

/* Whether the process still runs it. False too if its memory cannot be read. */
bool program_is_current(const struct program *program);

/* Does what program_open did, for the mappings that are new. */
void program_refresh(struct program *program);

void subject_open(struct subject *subject, uint64_t id);

/* Once it is not watched. It may be opened again. */
void subject_close(struct subject *subject);
