/* How simulated threads and processes begin, call exec, end and are reaped. */
#pragma once

#include "tests/sim/world.h"

/* The scenario's first process. */
void lifecycle_start(os_pid parent_pid);

void task_clone(struct task *task, const struct step *script);
void task_fork(struct task *task, const struct step *script, uint32_t life_us);

/* These two take over a thread that is on a core. */
void task_exec(struct task *task);
void task_exit(struct task *task);

/* Kills its threads but one, which may be null. The signal is 0 for exit_group. */
void process_kill(struct process *process, int signal, const struct task *spared);

/* Whether a zombie's end can be reported: a first thread's waits for all the others. */
bool task_has_ended(const struct task *task);

/* Frees its id. */
void task_reap(struct task *task);

/* Reaps a zombie unless the sampler must, as its tracer or its parent. Then it tells the sampler.
 */
void task_report_end(struct task *task);
