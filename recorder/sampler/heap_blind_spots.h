/* For --memory: tells the user which of a program's allocations cannot be seen. */
#pragma once

#include "recorder/sampler/state.h"

/* Says each thing once for a program. Call it with each sample, and with null now and then. */
void heap_blind_spots_tell(struct sampler *sampler, struct process *process,
                           const struct heap_message *sample);
