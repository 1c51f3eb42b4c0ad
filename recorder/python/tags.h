/* The reader's side of the `rawprof` package. docs/python-api.md has the protocol. */
#pragma once

#include "recorder/python/python.h"
#include "recorder/python/slots.h"
#include "recorder/python/thread_states.h"

/* Set the first two members; the rest start as zero. */
struct tags {
    uint64_t process_id;
    struct buffer *events; /* Borrowed. */

    /* How far sys.modules has been searched for the package. */
    uint64_t modules;
    uint64_t modules_used;
    uint64_t modules_keys;
    uint64_t modules_searched;
    bool is_refused; /* The package speaks another version of the protocol. */

    uint64_t shared;   /* The items of the package's list; 0 until it is found. */
    uint64_t marker;   /* Its first item, by which it is known to be still there. */
    uint64_t variable; /* The ContextVar, or 0. */
    uint32_t variable_hash;
    uint64_t process_state; /* A hash of what holds for all threads. */

    uint64_t snapshot;
    struct slots slots;
    struct buffer text;
};

void tags_deinit(struct tags *tags);

/*
 * Looks whether the package has been imported: with one read, unless the count of
 * modules has changed. True if something that holds for all threads has changed since the last
 * call.
 */
bool tags_poll(struct tags *tags, const struct reader *reader, const struct thread_states *states,
               bool *is_paused_ret);

/* Makes the next poll look closer: one module may have gone as another came. */
void tags_doubt_modules(struct tags *tags);

/*
 * Sets the stack's tag_set and is_paused. `state` is the thread's in the main interpreter, or null.
 * Reads nothing until the package is found. False if the tags were being changed.
 */
MUST_USE bool tags_read(struct tags *tags, const struct reader *reader,
                        const struct thread_state *state, struct python_stack *stack);
