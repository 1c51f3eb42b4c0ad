/* Finding the cgroups that limit a process's CPU time. */
#pragma once

#include "recorder/os_quota.h"

/* As os_quota_open, given the text of /proc/PID/cgroup and where the cgroups are mounted. */
struct os_quota *quota_find(const char *lines, const char *mount);
