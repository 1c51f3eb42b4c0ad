/* What the files behind python.h share. */
#pragma once

#include "recorder/python/code_table.h"
#include "recorder/python/locate.h"
#include "recorder/python/tags.h"

/* The callee that an instruction was last found calling. */
struct call_site {
    uint64_t site; /* A hash of the caller's fingerprint and offset. */
    uint64_t callee;
};

struct python {
    struct os_process *process; /* Borrowed. */
    struct located_python located;
    struct known_types types;
    struct map threads;       /* From a thread's id to its python_thread, borrowed. */
    VECTOR(os_tid) newcomers; /* Threads whose names are still looked for at each poll. */
    uint64_t active_threads;  /* The main interpreter's threading._active, or 0. */
    struct thread_states states;
    struct code_table codes;
    struct tags tags;
    struct raw_python_stack raw;      /* Of the snapshot being taken. */
    struct raw_python_stack later;    /* Of a later look, when peeking. */
    struct call_site call_sites[512]; /* Likewise only for peeking. */
};

struct python_thread {
    struct python *python; /* Borrowed; null once that is destroyed. */
    os_tid tid;
    struct frames_hint hint;
    char *name; /* Owned, or null. */
    unsigned name_searches;
};

/* `view` may be null. */
static inline struct reader python_reader(struct python *python, struct memory_view *view)
{
    return (struct reader){
        {.process = python->process, .view = view}, &python->located.layout, &python->types};
}

/*
 * Fills `raw` with the frames of all the thread's states, and all of `stack` but its frames.
 * False if they are torn.
 */
MUST_USE bool python_walk_thread(struct python_thread *thread, const struct reader *reader,
                                 bool is_held, struct raw_python_stack *raw,
                                 struct python_stack *stack);

/* Reads the names of new threads alone, so that short-lived ones have theirs among any number. */
void python_name_newcomers(struct python *python);
