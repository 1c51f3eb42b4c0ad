#include "symbolizer/system.h"

#include <io.h>
#include <unistd.h>

#include "formats/base/process.h"
#include "formats/base/windows/open.h"
#include "symbolizer/windows/serve.h"

#define POLL_INTERVAL_MS 10

void system_init(void)
{
    /* No dialog about a missing disk or a crash. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    if (__argc == 2 && strcmp(__argv[1], WORKER_ARGUMENT) == 0)
        worker_serve();
}

/* That of msvcrt's descriptors. */
uint64_t system_open_file_limit(void)
{
    return 2048;
}

/* Windows does not tell a process that it is being terminated, nor remove a file that is open. */
void system_remove_if_killed(const char *path)
{
    (void)path;
}

void system_forget_removals(void)
{
}

const uint8_t *system_map_file(int fd, size_t size)
{
    AUTO_HANDLE HANDLE mapping =
        CreateFileMappingA((HANDLE)_get_osfhandle(fd), NULL, PAGE_READONLY, 0, 0, NULL);
    return mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : NULL;
}

void system_unmap_file(const uint8_t *bytes, size_t size)
{
    (void)size;
    UnmapViewOfFile(bytes);
}

char *system_find_program(const char *name)
{
    /* Without PATH, SearchPath would try the current folder. */
    const char *folders = getenv("PATH");
    char path[MAX_PATH * 3];
    DWORD size = folders ? SearchPathA(folders, name, ".exe", sizeof(path), path, NULL) : 0;
    return size && size < sizeof(path) ? strdup(path) : NULL;
}

bool system_file_size(int fd, uint64_t *size_ret)
{
    HANDLE file = (HANDLE)_get_osfhandle(fd);
    LARGE_INTEGER size;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileSizeEx(file, &size))
        return false;
    *size_ret = (uint64_t)size.QuadPart;
    return true;
}

bool system_is_directory(const char *path)
{
    return path_is_folder(path);
}

static bool is_pipe(int fd)
{
    return GetFileType((HANDLE)_get_osfhandle(fd)) == FILE_TYPE_PIPE;
}

static bool is_readable(int fd)
{
    DWORD waiting;
    return !is_pipe(fd) ||
           !PeekNamedPipe((HANDLE)_get_osfhandle(fd), NULL, 0, NULL, &waiting, NULL) || waiting;
}

/* Writing nothing to a pipe fails once its reader has gone. */
static bool output_is_closed(void)
{
    DWORD written;
    return is_pipe(STDOUT_FILENO) &&
           !WriteFile((HANDLE)_get_osfhandle(STDOUT_FILENO), "", 0, &written, NULL);
}

/* An anonymous pipe cannot be waited for. */
enum system_wake system_wait(int input_fd, int timeout_ms)
{
    if (output_is_closed())
        return SYSTEM_OUTPUT_CLOSED;
    for (uint64_t start_ms = process_clock_ms();; Sleep(POLL_INTERVAL_MS)) {
        if (input_fd >= 0 && is_readable(input_fd))
            return SYSTEM_INPUT_READY;
        if (timeout_ms >= 0 && process_clock_ms() - start_ms >= (uint64_t)timeout_ms)
            return SYSTEM_TIMED_OUT;
    }
}
