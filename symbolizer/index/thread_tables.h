/*
 * Writes the tables `threads` and `processes`, with only those that the index refers to. A zeroed
 * set is empty.
 */
#pragma once

#include "formats/index/index_writer.h"
#include "formats/raw/recording.h"

struct listed_thread {
    uint64_t raw_id;      /* 0 for the one that stands for a process's ended threads. */
    uint64_t raw_process; /* Only for that one. */
    uint64_t time_us;     /* Of its latest sample. */
};

struct thread_tables {
    VECTOR(struct listed_thread) threads; /* By id, less 1. */
    struct map ids;                       /* By raw id. */
    struct map ended_ids;                 /* By the raw id of the process. */
    struct interner processes;            /* Once written: their raw ids, by id less 1. */
};

void thread_tables_deinit(struct thread_tables *tables);

/* The id in the index of a declared thread. 0 when out of memory. */
uint32_t thread_tables_add(struct thread_tables *tables, uint64_t raw_id);

/* Likewise, for all of the process's threads that ended before the file began. */
uint32_t thread_tables_add_ended(struct thread_tables *tables, uint64_t raw_process);

/* The pid of the thread with that id in the index; 0 if it is lost. */
uint32_t thread_tables_pid(const struct thread_tables *tables, const struct recording *recording,
                           uint32_t id);

/* After the last chunk, so that each has its last name. False when out of memory. */
MUST_USE bool thread_tables_write(struct thread_tables *tables, const struct recording *recording,
                                  struct index_writer *writer);
