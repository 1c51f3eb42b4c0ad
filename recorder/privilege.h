/*
 * rec reads bytes that the profiled program controls, so once it has started, each of its threads
 * gives up the privileges that it does not need. Each system implements this in its own folder.
 */
#pragma once

#include <stdbool.h>

enum privilege_need {
    NEEDS_TRACING = 1 << 0, /* To trace the programs of other users, and read their files. */
    NEEDS_SIGNALS = 1 << 1,
    NEEDS_BPF = 1 << 2,
    NEEDS_TIMERS = 1 << 3,         /* To open the timers that run a BPF program. */
    NEEDS_INVOKERS_FILES = 1 << 4, /* To make files as the user who ran sudo. */
    NEEDS_ROOTS_FILES = 1 << 5,    /* To make files wherever it could at first. */
    NEEDS_USER_SWITCH = 1 << 6,    /* To run a program that will act as the user who ran sudo. */
};

/* For the calling thread, and for good. What cannot be given up is kept. */
void privilege_keep_only(unsigned needs);

/* Whether the calling thread may read files that are closed to ordinary users. */
bool privilege_reads_all_files(void);
