/* The frames of a suspended task: coroutines that await each other, and greenlets among them. */
#pragma once

#include "recorder/python/tasks/reading.h"

/*
 * Reads a task's frames from its outermost coroutine on. Returns TASK_WAITING if it is suspended;
 * otherwise the frames are of no use. Sets the root, and when a sleep is over.
 */
enum task_status chain_read(struct reading *reading, uint64_t coroutine);

/* Appends the frames of a suspended greenlet, and returns as chain_read does. */
enum task_status chain_read_greenlet(struct reading *reading, uint64_t greenlet);
