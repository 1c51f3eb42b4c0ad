/*
 * Reading CPython from outside. The process's memory is hostile input: every walk is bounded, and a
 * stack is either validated or reported as torn.
 */
#pragma once

#include "formats/base/vector.h"
#include "recorder/event.h"
#include "recorder/python/route.h"
#include "recorder/space/memory_view.h"

/* The interpreter of one process. */
struct python;

/*
 * Tries a newly mapped file, once. If it holds a CPython that can be read, announces that in
 * `events` and returns it. If it holds another Python, says why not in a notice. `process` and
 * `events` are borrowed for the interpreter's life. The interpreter may not have started yet.
 * `program` is a mapping of the main program, or null.
 */
struct python *python_create(struct os_process *process, uint64_t process_id,
                             const struct os_mapping *mapping, const struct os_mapping *program,
                             struct buffer *events);
void python_destroy(struct python *python);

/* What is remembered of an operating system's thread, which may never run Python. */
struct python_thread;

/* `own_tid` is as the process sees it, in its namespace. Null when out of memory. */
struct python_thread *python_thread_create(struct python *python, os_tid own_tid, bool is_main);
void python_thread_destroy(struct python_thread *thread);

struct python_stack {
    VECTOR(struct python_frame) frames; /* Leaf first. Empty if the thread runs no Python. */
    uint32_t tag_set;
    bool holds_gil; /* In a free-threaded build, that it is attached to the interpreter. */
    bool is_paused; /* The program asked not to be recorded for now. */
};

/*
 * Reads the stack of a thread that is stopped or asleep, and announces the functions and tag sets
 * that are new. This runs while the thread is held, so it reads little, and only through the view,
 * but for what is read once. False if the stack is torn.
 */
MUST_USE bool python_read_stack(struct python_thread *thread, struct memory_view *view,
                                struct python_stack *stack);

/* Says how a probe finds what python_read_stack will read. The thread may be running. */
void python_describe(struct python_thread *thread, struct python_route *route);

/* Like python_read_stack, for a thread that runs on meanwhile. False if no sure reading could be
 * had. */
MUST_USE bool python_peek_stack(struct python_thread *thread, struct memory_view *view,
                                struct python_stack *stack);

/*
 * Looks for the names of new threads and for the `rawprof` package, with one read of the process
 * where nothing has changed. No thread is held meanwhile. True if the program has paused, resumed
 * or changed the tags of all its threads, so that the last snapshots of sleepers no longer stand
 * for them.
 */
bool python_poll(struct python *python, bool *is_paused_ret);

/* Reads the names that `threading` gives the threads. No thread is held meanwhile. */
void python_refresh_names(struct python *python);

/* As of the last refresh, or null. Borrowed until the next. */
const char *python_thread_name(const struct python_thread *thread);
