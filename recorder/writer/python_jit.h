/*
 * Code that CPython's JIT compiled. It is the Python frame that it runs, so its native frames are
 * dropped. It seldom updates that frame's instruction pointer, so the running instruction is
 * worked out from the machine code.
 */
#pragma once

#include "recorder/python/merge.h"
#include "recorder/writer/process.h"

/*
 * Removes the frames of such code from `merged`. Returns the offset of the innermost Python frame,
 * as a raw file has it (struct raw_frame).
 */
uint64_t python_jit_fold(struct process *process, const struct native_stack *native,
                         const struct python_frame *python, struct merged_stack *merged);
