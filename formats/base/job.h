/* Work on other threads. Where no thread can be had, the caller does the work at once instead. */
#pragma once

#include <stddef.h>

/* The cores that this process may use. At least 1. */
unsigned job_core_count(void);

/* A zeroed job is not running. One that runs must stay where it is. */
struct job {
    void (*run)(void *context);
    void *context;
    void *thread;
};

/* Calls `run` on a new thread. The job must not be running. */
void job_start(struct job *job, void (*run)(void *context), void *context);

/* Returns once its thread has ended, if it has one. The caller then sees all that it wrote. */
void job_wait(struct job *job);

/* Calls `run` for each item below `count`, on so many threads, this one included, and waits. */
void job_for_each(size_t count, unsigned threads, void (*run)(void *context, size_t item),
                  void *context);
