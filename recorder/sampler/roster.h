/* The recorded processes and threads: their arrival, their programs and names, and their end. */
#pragma once

#include "recorder/sampler/state.h"

/* Adds the threads that are new. Those found at the start of an attach are not charged their past.
 */
void roster_discover(struct sampler *sampler, bool thorough);

/*
 * Makes sure that the writer knows the process's program, mappings and threads. It works once a
 * round, and only when a snapshot is due. False if no snapshot can be taken now.
 */
MUST_USE bool roster_prepare(struct sampler *sampler, struct process *process);

/*
 * If the process has run since it was last asked, learns whether it has paused or resumed, or
 * changed the tags of all its threads. Its sleepers then get new snapshots.
 */
void roster_poll(struct sampler *sampler, struct process *process);

void roster_refresh_code(struct sampler *sampler, struct process *process);

/* Tells the user, once for each program, why it cannot be recorded. Consumes the error. */
void roster_refuse(struct sampler *sampler, struct process *process, struct error *reason);

/* Reads what changes slowly, such as names, if that is due or `is_forced`. No thread is held. */
void roster_upkeep(struct sampler *sampler, struct process *process, bool is_forced);

/* Ends and frees the threads that are gone, and then the processes that have none left. */
void roster_remove_gone(struct sampler *sampler);

/* Ends and frees everything. `tree_cpu_ns` is what the kernel charged to all of it, or 0. */
void roster_clear(struct sampler *sampler, uint64_t end_ns, uint64_t tree_cpu_ns);

/* Tells the writer that the thread has slept on until this time. */
void thread_send_still(struct sampler *sampler, struct thread *thread, uint64_t until_ns);

/* Gives up on its time until then, but for some CPU time that its next snapshot will stand for. */
void thread_send_unsampled(struct sampler *sampler, struct thread *thread, uint64_t until_ns,
                           uint64_t kept_cpu_ns);

/* Takes the thread's CPU time that no event has carried yet. */
uint64_t thread_take_cpu(struct sampler *sampler, struct thread *thread);

/* Takes its wall time up to `time_ns`, likewise. */
uint64_t thread_take_wall(struct thread *thread, uint64_t time_ns);

/* What the living processes and their ended children have used during the recording. */
uint64_t roster_tree_cpu_time(const struct sampler *sampler);
