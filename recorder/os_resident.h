/* The part of os.h that tells how much memory processes take. */
#pragma once

#include "recorder/os.h"

/*
 * The bytes of it that are in RAM, shared ones included; 0 if unknown. Call it after
 * os_process_mappings_changed: where that learns the size too, this makes no system call.
 */
uint64_t os_process_resident_size(struct os_process *process);

/* How many processes the whole system has killed for lack of memory so far; 0 if it does not say.
 */
uint64_t os_oom_kill_count(void);

/* Whether the command ended as a process does that is killed for lack of memory. */
bool os_exit_is_forced(const struct os_exit *exit);
