#include "recorder/unwind/target.h"

#include "formats/base/file.h"
#include "formats/base/windows/win32.h"

bool target_read_memory(os_pid pid, uint64_t address, void *into, size_t size)
{
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_VM_READ, false, pid);
    return process && ReadProcessMemory(process, (const void *)address, into, size, NULL);
}

int target_open_path(os_pid pid, const char *path, uint64_t *size_ret)
{
    (void)pid;
    int fd;
    error_free(file_open_regular(path, &fd, size_ret));
    return fd;
}

/* No JIT on Windows writes files for perf. */
int target_open_own_file(os_pid pid, os_pid own_pid, const char *path, struct target_user *user,
                         uint64_t *size_ret)
{
    (void)pid, (void)own_pid, (void)path, (void)user, (void)size_ret;
    return -1;
}
