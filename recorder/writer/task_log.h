/*
 * Writes what tasks do: their changes, and the samples of threads that run them. It remembers the
 * living ones, since each epoch must declare them again. A zeroed log is empty. All functions
 * report a lack of memory to the epoch's batch.
 */
#pragma once

#include "recorder/writer/process.h"

struct task_log {
    struct map tasks; /* Owned, by a key made of the process and the sampler's id. */
    struct map runs;  /* Owned, by the file's id of each thread that was last seen in a task. */
    VECTOR(uint64_t) ended; /* Keys. A snapshot that is on its way may still name them. */
    size_t ended_before;    /* How many of them had ended by the last flush. */
    uint64_t last_id;
    uint64_t change_count;
    uint64_t until_ns; /* Of the last flush. */
};

void task_log_deinit(struct task_log *log);

/* Threads are given by their ids in the file. */
void task_log_change(struct task_log *log, struct process *process, uint64_t thread,
                     const struct task_event *event, uint64_t time_ns, struct epoch *epoch);

/* Takes every snapshot, with its stack and tags in the epoch. `frames` is as its task_frames. */
struct task_sample {
    uint64_t process;
    uint64_t thread;
    uint32_t stack;
    uint32_t tag_set;
    uint32_t frames;
};

void task_log_sample(struct task_log *log, struct task_sample sample,
                     const struct snapshot_event *snapshot, uint64_t time_ns, struct epoch *epoch);

/* The thread went on as it was last seen. */
void task_log_continue(struct task_log *log, uint64_t thread, uint64_t time_ns, uint64_t wall_ns,
                       struct epoch *epoch);

/* Its last snapshot no longer stands for it. */
void task_log_forget_thread(struct task_log *log, uint64_t thread);

void task_log_end_process(struct task_log *log, uint64_t process, uint64_t time_ns,
                          struct epoch *epoch);

/* Before a flush: says that the living tasks have lasted until now. */
void task_log_flush(struct task_log *log, uint64_t time_ns, struct epoch *epoch);

/* Declares the living tasks in a new epoch. */
void task_log_carry(struct task_log *log, struct epoch *epoch, const struct epoch *earlier);
