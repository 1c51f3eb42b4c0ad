#include "symbolizer/system.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void system_init(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* If this was left ignored, how a worker ended could not be learnt. */
    (void)signal(SIGCHLD, SIG_DFL);
}

const uint8_t *system_map_file(int fd, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void system_unmap_file(const uint8_t *bytes, size_t size)
{
    munmap((void *)bytes, size);
}

char *system_find_program(const char *name)
{
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        int length = (int)strcspn(folder, ":");
        char *path;
        if (asprintf(&path, "%.*s/%s", length, folder, name) < 0)
            return NULL;
        if (length && access(path, X_OK) == 0)
            return path;
        free(path);
        folder += length + (folder[length] == ':');
    }
    return NULL;
}

bool system_file_size(int fd, uint64_t *size_ret)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    *size_ret = (uint64_t)status.st_size;
    return true;
}

bool system_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

enum system_wake system_wait(int input_fd, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = STDOUT_FILENO}, {.fd = input_fd, .events = POLLIN}};
    if (poll(watched, 2, timeout_ms) <= 0)
        return SYSTEM_TIMED_OUT;
    return watched[0].revents ? SYSTEM_OUTPUT_CLOSED : SYSTEM_INPUT_READY;
}
