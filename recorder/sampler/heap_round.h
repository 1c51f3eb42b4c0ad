/* For --memory: serves the threads whose allocations were sampled, and sets the pace. */
#pragma once

#include "recorder/sampler/state.h"

/* Before the launch. */
MUST_USE struct error *heap_round_start(struct sampler *sampler);

/* After the launch, once privileges are given up. From here on, all do nothing without --memory. */
void heap_round_listen(struct sampler *sampler);

/*
 * Takes all messages. With `drops`, samples are only counted as lost. Returns whether the heap has
 * grown, so that the writer should hear at once.
 */
bool heap_round_run(struct sampler *sampler, bool drops);

/* Once the programs have ended: lets the library go quiet. */
void heap_round_finish(struct sampler *sampler);
