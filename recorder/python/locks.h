/* Which of Python's locks a thread holds, and which lock or thread it waits for. */
#pragma once

#include "recorder/os_wait.h"
#include "recorder/python/python.h"

struct python_locks {
    VECTOR(uint64_t) held; /* The Lock objects whose `with` blocks the thread is inside. */
};

struct python_wait {
    enum wait_cause cause;
    bool has_timeout;
    uint64_t lock; /* For CAUSE_LOCK and CAUSE_RLOCK: the object. */
    os_tid holder; /* As the process sees it; 0 if unknown, and for a Lock, which does not say. */
};

/* These two follow a python_read_stack of the thread, while it is still stopped or asleep. */

void python_find_held_locks(struct python_thread *thread, struct python_locks *locks);

/* The cause is unknown if the frames add nothing to `system`. Appends an import's module. */
struct python_wait python_find_wait(struct python_thread *thread, const struct os_wait *system,
                                    struct buffer *module);

/* Reads the frames of a thread that may be running, for a second opinion from those two. */
MUST_USE bool python_walk_again(struct python_thread *thread);
