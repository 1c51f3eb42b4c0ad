/*
 * The seam between the recorder and the operating system. Each system implements it in its own
 * folder. Nothing here assumes signals, or that the sampler is a process rather than a thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "formats/base/buffer.h"
#include "formats/base/vector.h"
#include "recorder/arch/arch.h"
#include "recorder/os_types.h"

/* A clock that never steps. */
uint64_t os_now_ns(void);

/* The link between the writer and the sampler */

struct os_link;

struct os_link_options {
    size_t shared_size;
    /* Requests to end, such as Ctrl-C, are for the command. Otherwise they end the recording. */
    bool wraps_command;
    bool output_is_data;  /* Standard output is ours, and a command gets standard error for it. */
    bool ends_with_input; /* The end of standard input ends the recording. */
    void (*run_sampler)(struct os_link *link, void *context);
    void *context;
};

/* How the command ended. */
struct os_exit {
    uint32_t code;
    int signal;      /* That killed it, or 0. */
    uint64_t cpu_ns; /* Of the command and the descendants that ended before it; 0 if unknown. */
};

/* Call it first, before any file is opened. */
void os_prepare(void);

/* Starts the sampler, which outlives a writer that is killed, and runs while it is suspended. */
MUST_USE struct error *os_link_create(const struct os_link_options *options,
                                      struct os_link **link_ret);
void os_link_destroy(struct os_link *link);

/* Zeroed at first, and seen by both sides. */
void *os_link_memory(struct os_link *link);

/* For the writer: waits for the time or for os_link_wake_writer. False once the sampler is gone. */
bool os_link_wait(struct os_link *link, uint64_t timeout_ns);

/* For the writer, once its output is open: lets go of what is the command's to close. */
void os_link_release_inherited(struct os_link *link);

void os_link_request_end(struct os_link *link);

/* For the sampler. */
void os_link_wake_writer(struct os_link *link);
bool os_link_end_requested(struct os_link *link);
bool os_link_writer_is_gone(struct os_link *link);

/* The status for main to return. If a signal killed the command, it kills the caller here. */
int os_exit_like(const struct os_exit *exit);

/* Finding processes and threads. From here on, everything is for the sampler. */

struct os_tracker;
struct os_process;
struct os_thread;

MUST_USE struct error *os_tracker_create(struct os_link *link, bool follows_children,
                                         struct os_tracker **tracker_ret);

/* Lets every thread go. This may wait for a system call that is being finished for one. */
void os_tracker_destroy(struct os_tracker *tracker);

/*
 * Null, or a sentence for the user on what this system keeps from us, as sandboxes do. A look then
 * gives no registers of a sleeper, and no thread may be stopped.
 */
const char *os_tracker_limitation(const struct os_tracker *tracker);

/* The error's system_error is ENOENT if there is no such command, and 0 if the fault is ours. */
MUST_USE struct error *os_tracker_launch(struct os_tracker *tracker, char *const *command,
                                         os_pid *pid_ret);

/* A refusal names its cause and the cure. A thread's id is replaced by that of its process. */
MUST_USE struct error *os_tracker_attach(struct os_tracker *tracker, bool stops_threads,
                                         os_pid *pid);

/* Whether the launched command has ended, as of the last os_tracker_wait. */
bool os_tracker_command_ended(struct os_tracker *tracker, struct os_exit *exit_ret);

struct os_sighting {
    os_pid pid;
    os_tid tid;
    /* When os_tracker_note_births ran, before and after its birth; 0 where it did not. */
    uint64_t born_after_ns;
    uint64_t born_by_ns;
};

struct os_sightings {
    VECTOR(struct os_sighting) threads;
    bool follow_failure; /* Some may be old ones, which an earlier search missed. */
    unsigned runnable;   /* The whole system's threads that run or wait for a core; 0 if unknown. */
};

/*
 * Appends the new threads of the recorded processes, new ones included, and perhaps some known
 * threads. It is called for every round of samples, so it is cheap while nothing is new. With
 * `thorough` it relies on no shortcut.
 */
void os_tracker_discover(struct os_tracker *tracker, bool thorough, struct os_sightings *sightings);

/* Between two of those: notes which threads exist by `now_ns`, where that is cheap. */
void os_tracker_note_births(struct os_tracker *tracker, uint64_t now_ns);

/* Processes */

/* Null if it is gone. */
struct os_process *os_process_open(struct os_tracker *tracker, os_pid pid);
void os_process_close(struct os_process *process);

/* Bytes of a process's memory that change only if what they stand for is replaced. */
struct os_witness {
    uint64_t address;
    uint32_t size; /* At most a page; 0 where none is needed. */
    uint64_t hash; /* hash_bytes, from 0. */
};

/* The program that a process runs now. */
struct os_image {
    os_pid parent_pid;
    os_pid own_pid;
    struct os_witness witness;
    struct buffer command; /* The arguments, joined by spaces. The caller's to reuse or free. */
};

/*
 * Fails if the process cannot be recorded, and says why. If it is only between two programs, or
 * ending, *ready_ret is false.
 */
MUST_USE struct error *os_process_read_image(struct os_process *process, struct os_image *image,
                                             bool *ready_ret);

/* Of all its threads, dead ones too. False if it is gone. */
MUST_USE bool os_process_cpu_time(struct os_process *process, uint64_t *cpu_ns_ret);

/* Whether that clock, and the time in a look, count even the shortest run. */
extern const bool os_cpu_time_is_exact;

/* Of the descendants that it has waited for. 0 where the system does not add that up. */
uint64_t os_process_children_cpu_time(struct os_process *process);

/* As the system counts them now, a first thread that has ended included. 0 if unknown. Cheap. */
size_t os_process_thread_count(struct os_process *process);

/* Memory */

struct os_read {
    uint64_t address;
    void *into;
    size_t size; /* On return, how much was read: all, or up to the first unreadable page. */
};

/* Does all the reads in as few system calls as it can. */
void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count);

/* False unless all of it was read. */
MUST_USE bool os_process_read(struct os_process *process, uint64_t address, void *into,
                              size_t size);

/* Mappings */

/* A range of executable memory. */
struct os_mapping {
    enum os_mapping_kind kind;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t base; /* Where the file's header is mapped; 0 if it is not. */
    uint64_t device;
    uint64_t inode;
    bool is_executable; /* The file is the process's main program. */
    bool is_loaded;     /* The loader has mapped the rest of the file too. */
    char *path;         /* As the process sees it. */
};

struct os_mappings {
    VECTOR(struct os_mapping) list; /* By address. Owns the paths. */
    bool only_confirms; /* Set by the caller: what is new in these still counts as a change. */
};

/* A quick test. It misses a library that took the place of another of the same size. */
bool os_process_mappings_changed(struct os_process *process);

/* Fills an empty list. False if they cannot be read; the list is then still the caller's to free.
 */
MUST_USE bool os_process_read_mappings(struct os_process *process, struct os_mappings *mappings);

/* Picks, from the first page of the mapping's file, what tells it from another at its address. */
struct os_witness os_mapping_witness(const struct os_mapping *mapping, const void *head,
                                     size_t size);

struct os_symbol {
    uint64_t address; /* At run time. */
    uint64_t size;    /* 0 if the system does not say. */
};

/* Looks among what the mapping's file defines and exports. Reads only the process's memory. */
MUST_USE bool os_mapping_find_export(struct os_process *process, const struct os_mapping *mapping,
                                     const char *name, struct os_symbol *symbol_ret);

/*
 * Looks in the file itself, for a program that exports nothing: among its symbols, or its sections
 * if the name starts with a dot. Slow, and only for the main program.
 */
MUST_USE bool os_mapping_find_private(struct os_process *process, const struct os_mapping *mapping,
                                      const char *name, struct os_symbol *symbol_ret);

/* Threads */

/* Null if it is gone. `owner` is what os_tracker_wait gives for it. */
struct os_thread *os_thread_open(struct os_process *process, os_tid tid, void *owner);
void os_thread_close(struct os_thread *thread);

/* As the process sees it, in its namespace. */
os_tid os_thread_own_tid(struct os_thread *thread);

/* Appends the name that the system has for it, if any. */
void os_thread_name(struct os_thread *thread, struct buffer *name);

enum os_activity {
    OS_GONE,
    OS_UNMOVED,  /* It has not run since os_thread_slept_on last said so. */
    OS_ASLEEP,   /* Its stack can be copied as it is; then ask os_thread_slept_on. */
    OS_RUNNING,  /* Or ready to. Its stack can be copied only in a stop. */
    OS_DELICATE, /* Running, perhaps in a system call that a stop would disturb. */
};

struct os_look {
    enum os_activity activity;
    uint64_t cpu_ns;    /* In all its life. */
    uint64_t queued_ns; /* Likewise, spent waiting for a core; 0 if the system does not say. */
    struct registers registers; /* Of a sleeper: those that are known. */
};

/* Otherwise a look may say OS_RUNNING of a sleeper, and only a stop tells. */
extern const bool os_look_knows_sleepers;

/* Never disturbs the thread. */
void os_thread_look(struct os_thread *thread, struct os_look *look_ret);

/* Whether it has stayed asleep since the look. */
bool os_thread_slept_on(struct os_thread *thread);

/* Whether its id is sure not to have passed to another process's thread, or to a later one. */
bool os_thread_keeps_id(struct os_thread *thread);

/* Makes the next look say OS_ASLEEP rather than OS_UNMOVED. */
void os_thread_forget_sleep(struct os_thread *thread);

/*
 * Asks the thread to stop; os_tracker_wait says when it has. *asked_ret is false if it is gone, or
 * cannot be stopped just now. Fails if that is not allowed, and says why.
 */
MUST_USE struct error *os_thread_request_stop(struct os_thread *thread, bool *asked_ret);

/* Null where a stop is harmless. Otherwise it ends the sentence "A stop ...", for the user. */
extern const char *const os_stop_risk;

struct os_stop {
    void *owner;
    struct registers registers;
    bool is_waiting;        /* It was on its way into or out of a wait, and doing no work. */
    bool is_unrepaired;     /* It may have cut a system call short, and that cannot be undone. */
    uint64_t held_since_ns; /* As near as is known. */
};

/*
 * Waits for a thread that was asked to stop. False at the deadline, or sooner if the command ended
 * or the writer wants something. A deadline of 0 only polls. The thread is held until
 * os_thread_release.
 */
MUST_USE bool os_tracker_wait(struct os_tracker *tracker, uint64_t deadline_ns,
                              struct os_stop *stop_ret);

/* Waits only as long as the last thread asked takes to stop if it is on a core now. */
MUST_USE bool os_tracker_wait_briefly(struct os_tracker *tracker, struct os_stop *stop_ret);

/* Lets it run on as if it had never been stopped. */
void os_thread_release(struct os_thread *thread);

/* Stacks deeper than this are cut. */
#define OS_MAX_STACK (32U << 20)

/* Where the thread's own stack begins, above every frame; 0 if that is unknown. */
uint64_t os_thread_stack_top(struct os_thread *thread, uint64_t stack_pointer);

/* Otherwise much else may lie between the first frame and that top, and need not be copied. */
extern const bool os_stack_top_is_exact;

/* In a copy of a signal stack, finds the stack pointer of the code that was interrupted, or 0. */
uint64_t os_interrupted_stack_pointer(const void *copy, size_t size);
