/* The recorded processes and threads: their arrival, their programs and names, and their end. */
#pragma once

#include "recorder/sampler/state.h"

/* Reads its CPU clock. The first reading of one that ran before the recording is the baseline. */
bool roster_read_clock(struct sampler *sampler, struct process *process);

/* Adds the new threads. Those found at the start of an attach are not charged their past. */
void roster_discover(struct sampler *sampler, bool thorough);

/* Call it between the steps of a round, so that threads born in a long one are dated closely. */
void roster_note_births(struct sampler *sampler);

/* Looks, and tells the ledger. A thread that is gone is ended, and freed after the round. */
void roster_look(struct sampler *sampler, struct thread *thread, uint64_t now_ns,
                 struct os_look *look_ret);

/* Only brings its counters up to date. */
void roster_recount(struct thread *thread, uint64_t now_ns);

/*
 * Makes sure that the writer knows the process's program, mappings and threads. It works once a
 * round, and only when a snapshot is due. False if no snapshot can be taken now.
 */
MUST_USE bool roster_prepare(struct sampler *sampler, struct process *process);

/* The same for a snapshot between two rounds, however recently it was done. */
MUST_USE bool roster_prepare_now(struct sampler *sampler, struct process *process);

/* Moves the process's state machine, and does what that asks for. */
void roster_step(struct sampler *sampler, struct process *process, enum process_input input);

/* If it has run, learns whether it has paused, resumed or changed the tags of all its threads. */
void roster_poll(struct sampler *sampler, struct process *process);

/* Notes why it cannot be recorded, or with null that it can. Consumes the error. */
void roster_refuse(struct sampler *sampler, struct process *process, struct error *reason);

/* Starts or stops the thread's timer, if the capture has them. Returns whether it has one. */
bool roster_set_timer(struct sampler *sampler, struct thread *thread, bool is_wanted,
                      bool is_running);

/* Reads what changes slowly if that is due, or with `is_last` the names. No thread is held. */
void roster_upkeep(struct sampler *sampler, struct process *process, bool is_last);

/* Frees the threads that are gone, and ends and frees the processes that have none left. */
void roster_remove_gone(struct sampler *sampler);

/* What all processes have used during the recording. `exit` is the command's, if that has ended. */
uint64_t roster_tree_cpu_time(struct sampler *sampler, const struct os_exit *exit);

/* Ends and frees everything. `tree_cpu_ns` is what the kernel charged to all of it, or 0. */
void roster_clear(struct sampler *sampler, uint64_t end_ns, uint64_t tree_cpu_ns);

/*
 * An exec from a second thread ends the first thread's timer, so no sample would show the new
 * program. This looks for one. Call it when a thread has vanished, or a sample is late.
 */
void roster_check_timer(struct sampler *sampler, struct thread *first);
