/* Windows does not say for how long a thread has waited for a core, nor why. */
#include "recorder/os_quota.h"

struct os_quota *os_quota_open(struct os_process *process)
{
    (void)process;
    return NULL;
}

void os_quota_close(struct os_quota *quota)
{
    (void)quota;
}

uint64_t os_quota_throttled_time(const struct os_quota *quota)
{
    (void)quota;
    return 0;
}
