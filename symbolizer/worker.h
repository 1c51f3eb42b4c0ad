/*
 * Workers do the jobs that bad input could crash or hang: each is apart from the caller, and keeps
 * its state from one request to the next. Each system implements this in its own folder.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/cursor.h"

struct worker_role {
    /* Runs in the worker, which sees `context` as it was at its first job. *state starts null. */
    void (*answer)(const void *context, void **state, const struct buffer *request,
                   struct buffer *reply);
    void (*release)(void *state);

    /* Where there is no fork, these carry the context over. It borrows from `in`, and is kept. */
    void (*put_context)(const void *context, struct buffer *out);
    const void *(*get_context)(struct cursor *in);
};

struct worker;

/* Borrows both arguments. Null when out of memory. */
struct worker *worker_create(const struct worker_role *role, const void *context);
void worker_destroy(struct worker *worker);

enum worker_outcome {
    WORKER_ANSWERED,
    WORKER_CRASHED, /* Its state is lost, and its next job starts it anew. */
    WORKER_STUCK,   /* Likewise, after it ran out of time. */
};

struct worker_job {
    struct worker *worker; /* Borrowed, and in no other job of the same run. */
    bool is_last;          /* Release the worker's state as soon as it has answered. */
    struct buffer request;
    struct buffer reply;
    enum worker_outcome outcome;
};

/* Is told several times a second how many jobs are done. `tell` may be null. */
struct worker_watcher {
    void (*tell)(void *context, size_t done, size_t total);
    void *context;
};

/* Does the jobs in order, at most `parallel` at a time. Fails if a worker cannot be started. */
MUST_USE struct error *workers_run(struct worker_job *jobs, size_t count, unsigned parallel,
                                   struct worker_watcher watcher);

/* For `answer`: the job is stuck if it uses this much more CPU time. */
void worker_allow_seconds(uint64_t seconds);

/* For `answer`: allocations fail once the worker has this much more than it started with. */
void worker_allow_bytes(uint64_t bytes);
