/* The recorded processes and threads, kept up to date by events, and the rows that they yield. */
#pragma once

#include "recorder/writer/binary_store.h"
#include "recorder/writer/heap_log.h"
#include "recorder/writer/kernel_symbols.h"
#include "recorder/writer/resident_log.h"
#include "recorder/writer/rows.h"
#include "recorder/writer/stack_builder.h"
#include "recorder/writer/task_log.h"

struct thread {
    struct account account; /* Its thread_id is the one in the file, not the sampler's. */
    uint64_t process_id;
    os_tid tid;
    struct buffer name;
    uint64_t snapshots;
    uint64_t unwind_failed;
    uint64_t stack_root; /* The highest that was reported. */
};

struct recording {
    const struct writer_options *options; /* Borrowed. */
    struct batch batch;
    struct epoch epoch;
    struct rows rows;
    struct task_log task_log;
    struct heap_log heap_log;
    struct resident_log resident_log;
    struct stack_builder builder;
    struct binary_set binaries;
    struct binary_store store;
    struct kernel_symbols kernel_symbols;
    struct source_witness source_witness;

    struct map processes; /* Owned, by the sampler's id. */
    struct map threads;   /* Likewise. */
    /* Owned until the batch is sealed. */
    VECTOR(struct thread *) ended_threads;
    VECTOR(struct process *) ended_processes;

    uint64_t last_thread_id;
    uint64_t latest_ns;    /* Of any event. */
    size_t frames_noticed; /* Of the batch's. */
    struct writer_totals totals;
};

/* The recording must not move afterwards. It needs an epoch before its first event. */
MUST_USE struct error *recording_init(struct recording *recording,
                                      const struct writer_options *options);
void recording_deinit(struct recording *recording);

/* These report failure to the batch. */
void recording_handle(struct recording *recording, const struct event *event);

/* Seals the batch. At the end of a file, no time is left owing. */
void recording_seal(struct recording *recording, bool ends_file);

/* After sealing: opens the next epoch with the header, and declares again what is still needed. */
void recording_start_epoch(struct recording *recording, const ProtobufCMessage *header,
                           uint64_t file_start_ns);

/* Those that the recording knows. */
void recording_get_totals(const struct recording *recording, struct writer_totals *totals_ret);
