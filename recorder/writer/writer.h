/* Turns the sampler's events into a raw file: unwinds, merges, interns, compresses and writes. */
#pragma once

#include "recorder/event.h"

struct writer;

struct writer_tag {
    const char *key;
    const char *value;
};

/* Everything is borrowed for the writer's life. */
struct writer_options {
    const char *path; /* "-" is standard output. */
    uint64_t period_ns;
    bool records_tasks;
    struct bytes heap_library; /* With --memory, the file that is preloaded; else empty. */
    char *const *command;      /* Ends with null. Null when attached. */
    const struct writer_tag *tags;
    size_t tag_count;
    const char *binaries_folder; /* For --save-binaries, or null. */
    uint64_t rotate_ns;          /* 0 for one file. */
    unsigned keep_files;         /* 0 for all. */

    /* Hears one line about something that went wrong but does not end the recording. */
    void (*warn)(void *context, const char *text);
    /* Hears where a thread's stack ended, after unwinding it whole, so that less can be copied. */
    void (*found_stack_root)(void *context, uint64_t thread, uint64_t address);
    /* Hears of a process whose stack led outside its known mappings. */
    void (*met_unknown_code)(void *context, uint64_t process);
    void *context;
};

struct writer_counter {
    const char *name;
    uint64_t value;
};

/* A thread whose native stack did not always unwind to its entry. */
struct writer_troubled_thread {
    os_tid tid;
    char name[64];
    uint64_t snapshots;
    uint64_t unwind_failed;
};

/* Of the whole run, over all its files. */
struct writer_totals {
    uint64_t snapshots;
    uint64_t running_snapshots;
    uint64_t unwind_failed;
    uint64_t truncated;
    uint64_t unfinished; /* Those of the truncated that lack their inner end, not their middle. */
    uint64_t unmatched;
    uint64_t processes;
    uint64_t threads;
    uint64_t cpu_ns;
    uint64_t running_wall_ns;
    uint64_t duration_ns;
    uint64_t bytes;
    const char *last_path;                     /* Borrowed from the writer. */
    struct writer_troubled_thread troubled[3]; /* Worst first; unused ones are zeroed. */
};

/*
 * Checks that the output can be written, before the program starts. An earlier recording is not
 * touched until writer_begin, so a command that fails to start loses nothing.
 */
MUST_USE struct error *writer_create(const struct writer_options *options,
                                     struct writer **writer_ret);
void writer_destroy(struct writer *writer);

/* Opens the file. Its times count from start_ns, and no event is earlier. */
MUST_USE struct error *writer_begin(struct writer *writer, const char *capture, uint64_t start_ns);

/* Takes every event but EVENT_NOTICE. After any error the recording is over, and stays readable. */
MUST_USE struct error *writer_handle(struct writer *writer, const struct event *event);

/* Call it often: it flushes and rotates when they are due. */
MUST_USE struct error *writer_tick(struct writer *writer, uint64_t now_ns);

/* Flushes, writes the sampler's counters with its own, and closes the file. */
MUST_USE struct error *writer_finish(struct writer *writer, uint64_t end_ns,
                                     const struct writer_counter *counters, size_t counter_count);

void writer_get_totals(const struct writer *writer, struct writer_totals *totals_ret);
