/* The part of a round that looks at tasks and greenlets. */
#pragma once

#include "recorder/sampler/state.h"

/* Comes before snapshots are taken or drained, so that the tasks that they show are known. */
void task_round_run(struct sampler *sampler, struct process *process);
