/* The part of the seam that tells whether a limit on CPU time, as of a container, held a process.
 */
#pragma once

#include "recorder/os.h"

struct os_quota;

/* The limits that apply to it now. Null if there are none, or the system does not say. */
struct os_quota *os_quota_open(struct os_process *process);
void os_quota_close(struct os_quota *quota);

/* For how long, in all, they have kept threads from a core. It grows when such a wait ends. */
uint64_t os_quota_throttled_time(const struct os_quota *quota);
