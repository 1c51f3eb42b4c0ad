/* When each simulated thread runs, and what the kernel counts of that. Each has a core to itself.
 */
#pragma once

#include "tests/sim/world.h"

/* For a thread that is on a core: what it does next, after using so much CPU time. */
void task_work(struct task *task, uint64_t work_ns, task_action *next);

/* Takes it off its core, until the deadline or task_wake. */
void task_wait(struct task *task, enum task_state state, uint64_t deadline_ns, task_action *next);
void task_wake(struct task *task);

/* Makes a thread that is running or queued wait so much longer for a core. */
void task_preempt(struct task *task, uint64_t wait_ns);

/* Makes it look for signals: wakes it from a sleep, or interrupts its own code. */
void task_kick(struct task *task);

/* For the world, when the thread is due. */
void task_take_turn(struct task *task);

/* Brings its counters, and those of its id, up to now. */
void task_charge(struct task *task);

/* CPU time as the kernel shows it, which lags while a thread is on a core. */
uint64_t task_shown_cpu(const struct task *task);
uint64_t process_shown_cpu(const struct process *process);

/* Grows with all the time that the thread loses through no fault of the sampler. */
uint64_t task_delay(struct task *task);

static inline bool task_is_alive(const struct task *task)
{
    return task->state < TASK_ZOMBIE;
}
