/* The part of the seam for limits on CPU time, such as those of containers. */
#pragma once

#include "recorder/os.h"

struct os_quota;

/* The limits that apply to it now. Null if there are none, or the system does not say. */
struct os_quota *os_quota_open(struct os_process *process);
void os_quota_close(struct os_quota *quota);

/* For how long, in all, they have kept threads from a core. It grows when such a wait ends. */
uint64_t os_quota_throttled_time(const struct os_quota *quota);
