/* The arguments and local variables of a thread's frames, for --locals. */
#pragma once

#include "recorder/python/python.h"

/*
 * Follows a python_read_stack of the thread, while it is still stopped or asleep. Appends the
 * variables as struct inspection_event has them.
 */
void python_put_variables(struct python_thread *thread, struct buffer *out);
