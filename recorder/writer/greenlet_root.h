/* A greenlet starts on its parent's native stack, whose frames are no callers of it. */
#pragma once

#include "recorder/event.h"
#include "recorder/unwind/native_stack.h"

/* If the Python frames are a greenlet's, ends the native stack at its entry, and returns true. */
bool greenlet_root_cut(struct native_stack *native, const struct interpreter_event *interpreter,
                       struct bytes python_frames);
