/*
 * Suspending a thread, such that however rec ends, if it gets to run at all, the thread is resumed.
 * One thread is held at a time.
 */
#pragma once

#include "formats/base/windows/win32.h"

/* Call it once, first. It sees to exit, abort and crashes. */
void hold_prepare(void);

MUST_USE bool hold_begin(HANDLE thread);
void hold_end(void);

/* For the last moments: resumes the thread that is held, and makes hold_begin fail from now on. */
void hold_forbid(void);
