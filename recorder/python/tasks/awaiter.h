/* Who awaits whom in asyncio. */
#pragma once

#include "recorder/python/tasks/reading.h"

/* True too for a future of a class that cannot be read. */
bool future_is_pending(struct reading *reading, uint64_t future);

/* The task that now waits for this one, directly or through asyncio's own combinators; or 0. */
uint64_t awaiter_find(struct reading *reading, uint64_t task);
