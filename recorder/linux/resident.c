#include <signal.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"
#include "recorder/linux/tracker.h"
#include "recorder/os_resident.h"

#define OOM_KILLS "\noom_kill "

/* A shell whose child is killed exits with this plus the signal. */
#define SHELL_SIGNAL_BASE 128

uint64_t os_process_resident_size(struct os_process *process)
{
    return process->resident_pages * (uint64_t)getpagesize();
}

/* This counts kills at the limit of any cgroup too. */
uint64_t os_oom_kill_count(void)
{
    AUTO_FREE char *text = procfs_read_path("/proc/vmstat");
    const char *field = text ? strstr(text, OOM_KILLS) : NULL;
    return field ? strtoull(field + strlen(OOM_KILLS), NULL, 10) : 0;
}

bool os_exit_is_forced(const struct os_exit *exit)
{
    return exit->signal == SIGKILL || exit->code == SHELL_SIGNAL_BASE + SIGKILL;
}
