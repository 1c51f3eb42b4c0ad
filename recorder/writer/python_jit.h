/*
 * Code that CPython's JIT compiled. It is the Python frame that it runs, so its native frames are
 * dropped. It also leaves that frame's instruction pointer out of date, except while it calls
 * something that could look at the frame.
 */
#pragma once

#include "recorder/python/merge.h"

/*
 * Removes the frames of such code from `merged`. Returns whether the innermost Python frame's
 * offset is out of date.
 */
bool python_jit_fold(const struct interpreter_event *interpreter, const struct native_stack *native,
                     const struct python_frame *python, struct merged_stack *merged);
