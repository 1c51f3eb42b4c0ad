/*
 * Reads a raw file for its meaning, chunk by chunk: keeps what was declared, hands out the samples
 * that are sound, and words a warning for whatever is wrong.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/raw/chunk_reader.h"
#include "formats/raw/epoch.h"

/* The most memory that the processes and threads of a recording may take. */
#define RECORDING_MAX_TASK_BYTES (256U << 20)

/* Warnings beyond this many are only counted. */
#define RECORDING_MAX_WARNINGS 20

enum recording_step {
    RECORDING_DECLARED, /* A chunk without samples was read or skipped. */
    RECORDING_SAMPLES,  /* `block.samples` has new samples, which refer to `epoch`. */
    RECORDING_TASKS,    /* Likewise `tasks`, with changes of tasks. */
    RECORDING_HEAP,     /* Likewise `heap`, with sampled allocations and their frees. */
    RECORDING_SIZES,    /* `sizes` has resident sizes, whose processes may be undeclared. */
    RECORDING_AT_END,   /* There is no more for now. A further step follows a growing file. */
};

struct recording {
    struct chunk_reader chunks;
    const Raw__Header *header; /* The first sound one; null until then. */
    const Raw__Footer *footer; /* Null while the file is unfinished. */
    struct epoch epoch;
    uint64_t epoch_serial; /* Rises whenever `epoch` is emptied. */
    struct sample_block block;
    Raw__TaskChanges *tasks;
    Raw__HeapChanges *heap;
    Raw__ResidentSizes *sizes;
    uint64_t bytes_read;
    struct interner warnings;

    uint32_t epoch_number;
    struct map processes;
    struct map threads;
    struct map waits; /* By thread. */
    size_t task_bytes;
    struct chunk last_end; /* Where and how the input last ended. */
    bool is_foreign;       /* Another recording has begun in the same file. */
    uint64_t samples_dropped;
    uint64_t first_drop_offset;
    uint64_t warnings_left_out;
};

/* Borrows the descriptor, and the name for messages. */
void recording_init(struct recording *recording, int fd, const char *name);
void recording_deinit(struct recording *recording);

MUST_USE struct error *recording_step(struct recording *recording, enum recording_step *step_ret);

/* Adds the warnings that only the end can tell. Fails if the input held nothing readable. */
MUST_USE struct error *recording_conclude(struct recording *recording);

/* The latest declaration, borrowed until the next step, or null. */
const Raw__Process *recording_process(const struct recording *recording, uint64_t id);
const Raw__Thread *recording_thread(const struct recording *recording, uint64_t id);
const Raw__Wait *recording_wait(const struct recording *recording, uint64_t thread_id);

/* Bounds the memory of a long read: forgets the processes and threads of earlier epochs. */
void recording_forget_old_tasks(struct recording *recording);
