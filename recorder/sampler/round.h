/* One round of samples: a look at every thread, and a snapshot of each that has moved. */
#pragma once

#include "recorder/sampler/state.h"

/* For struct capturer, with the sampler as the context: passes each attempt on to the core. */
void round_take_snapshot(void *context, const struct snapshot *snapshot);

/* Threads that are slow to stop are left for capture_wait. */
void round_run(struct sampler *sampler);

/* Takes the timers' samples, or counts them as lost. Stops the threads that they cannot copy. */
void round_serve_timers(struct sampler *sampler, bool drops);

/* A last look, which takes no snapshots but brings names and CPU times up to date. */
void round_run_last(struct sampler *sampler);
