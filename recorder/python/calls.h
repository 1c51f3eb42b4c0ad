/*
 * Whether one frame is really calling another, in a copy of a running thread's data stack.
 *
 * From 3.11 a Python function that calls another enters no new evaluator, and the function object
 * stays just above the end of the caller's value stack until the result replaces it. A frame left
 * over from an earlier call has another function than the one that lies there.
 */
#pragma once

#include "recorder/python/frames.h"

MUST_USE bool calls_prove(const struct reader *reader, const struct raw_python_frame *caller,
                          const struct raw_python_frame *callee);

/* The same for a shim. `initializer` is the frame that the shim calls, or null. */
MUST_USE bool calls_prove_construction(const struct reader *reader,
                                       const struct raw_python_frame *caller,
                                       const struct raw_python_frame *shim,
                                       const struct raw_python_frame *initializer);

/* The frame that the caller is proved to be calling, if that lies just above it. */
MUST_USE bool calls_find_callee(const struct reader *reader, const struct raw_python_frame *caller,
                                struct raw_python_frame *callee_ret);
