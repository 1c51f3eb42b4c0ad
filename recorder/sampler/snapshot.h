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
