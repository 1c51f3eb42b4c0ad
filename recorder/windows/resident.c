#include "recorder/windows/process.h"

#include <psapi.h>

#include "recorder/os_resident.h"

uint64_t os_process_resident_size(struct os_process *process)
{
    PROCESS_MEMORY_COUNTERS counters;
    return K32GetProcessMemoryInfo(process->handle, &counters, sizeof(counters))
               ? counters.WorkingSetSize
               : 0;
}

/* Windows kills nothing for lack of memory. It fails the allocation. */
uint64_t os_oom_kill_count(void)
{
    return 0;
}

bool os_exit_is_forced(const struct os_exit *exit)
{
    (void)exit;
    return false;
}
