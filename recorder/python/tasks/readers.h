/* Reads one task of any library. */
#pragma once

#include "recorder/python/tasks/reading.h"

/* Takes asyncio's layout from its class Task, or notes the trouble. Returns whether it is known. */
bool readers_learn_asyncio(struct libraries *libraries, const struct reader *reader,
                           uint64_t task_type);

/* Fills in the reading, whose first three members are set. It is torn unless its evidence holds. */
void readers_read(struct reading *reading, uint64_t task);
