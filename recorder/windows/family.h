/* The recorded processes: a root, and perhaps its descendants. */
#pragma once

#include "formats/base/windows/win32.h"
#include "recorder/os.h"

struct member {
    os_pid pid;
    HANDLE process;     /* While it is open, no other process gets the id. */
    HANDLE last_thread; /* The newest that was reported, or null. */
    uint64_t created;
};

/* A zeroed family is empty. */
struct family {
    VECTOR(struct member) members;
    bool follows_children;
    HANDLE job; /* Of a launched command, or null. */
    HANDLE job_news;
    uint64_t next_census_ns;
};

void family_deinit(struct family *family);

/* On failure GetLastError has the cause. */
MUST_USE bool family_add(struct family *family, os_pid pid);

/* Has the system report the children of a process that has not started yet, where it will. */
void family_watch(struct family *family, HANDLE process);

/* Of all that were watched; 0 while any still runs. */
uint64_t family_cpu_ns(const struct family *family);

/* As os_tracker_discover. */
void family_discover(struct family *family, bool thorough, struct os_sightings *sightings);
