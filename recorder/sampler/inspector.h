/* For --once: what each thread waits for, who holds that, and with --locals its variables. */
#pragma once

#include "recorder/sampler/state.h"

/* For capturer.inspect, with the sampler as its context. A later call replaces an earlier. */
void inspector_look(void *context, const struct snapshot *snapshot, bool is_still);

/* When all snapshots are taken: joins waiters to holders, and announces what was found. */
void inspector_conclude(struct sampler *sampler);
