/* One round of samples: a look at every thread, and a snapshot of each that has moved. */
#pragma once

#include "recorder/sampler/state.h"

/* Threads that are slow to stop are left for os_tracker_wait. */
void round_run(struct sampler *sampler);

/* Takes the probe's samples, and stops the threads whose stacks it could not copy. */
void round_serve_probe(struct sampler *sampler);

/* A last look, which takes no snapshots but brings names and CPU times up to date. */
void round_run_last(struct sampler *sampler);
