/* The steps of a snapshot that all methods share. Each reads through the capture's view. */
#pragma once

#include "recorder/capture/method.h"

/*
 * Begins the view, and fills in the outcome and the stacks of the snapshot's subject. `registers`
 * is null if the thread may be running: then only Python frames are read, and checked.
 */
void copy_thread(struct capturer *capture, struct snapshot *snapshot,
                 const struct registers *registers);

/* Sets the range to read from this stack pointer on. False if that is not in its own stack. */
bool copy_plan_stack(struct subject *subject, uint64_t stack_pointer, struct os_read *read);

/* False if the stacks point into a library that may not have been there at that time. */
bool copy_check_code(struct capturer *capture, const struct snapshot *snapshot, uint64_t time_ns);

/* Sets the outcome, and what the interpreter says of the thread. */
void copy_python(struct capturer *capture, struct snapshot *snapshot, bool is_moving);
