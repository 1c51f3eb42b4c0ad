/* Copies one thread's stacks and sends them to the writer. Its process must be prepared. */
#pragma once

#include "recorder/sampler/state.h"

/* Of a thread that is held. Releases it. */
void snapshot_stopped(struct sampler *sampler, const struct os_stop *stop);

/* Of a sleeper. False if it woke meanwhile, or its stack was torn. */
bool snapshot_sleeping(struct sampler *sampler, struct thread *thread,
                       const struct registers *registers);

/* Of a thread that runs on: its Python frames only. */
void snapshot_running(struct sampler *sampler, struct thread *thread);

/* The steps of these, for a copy that the probe made. */

enum outcome {
    COPIED,
    TORN,
    UNUSABLE,
};

struct copy {
    const struct registers *registers; /* Null if native frames are not recorded. */
    struct os_read stacks[2];
    struct bytes kernel_frames;
    bool is_peek;
};

/* Sets the range to read from this stack pointer on. False if it is not in the thread's own stack.
 */
bool snapshot_plan_stack(struct sampler *sampler, struct thread *thread, uint64_t stack_pointer,
                         struct os_read *read);

/* False if the copy points into a library that was not there at its time, or may not have been. */
bool snapshot_check_code(struct sampler *sampler, struct process *process, const struct copy *copy,
                         uint64_t time_ns);

/* Into sampler->python_stack. */
enum outcome snapshot_read_python(struct sampler *sampler, struct thread *thread,
                                  const struct copy *copy);

/* At the time up to which the thread's wall time was taken. A sleeper has no claim on CPU time. */
void snapshot_send(struct sampler *sampler, struct thread *thread, const struct copy *copy,
                   uint64_t wall_ns, uint64_t cpu_claim_ns);
