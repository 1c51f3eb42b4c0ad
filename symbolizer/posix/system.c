#include "symbolizer/system.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/cleanup.h"

struct removal {
    struct removal *next;
    pid_t owner; /* A worker inherits the list. */
    char path[];
};

/* A signal handler has no other way to them. */
static struct removal *_Atomic removals;

static void remove_and_end(int number)
{
    for (const struct removal *each = removals; each; each = each->next) {
        if (each->owner == getpid())
            unlink(each->path);
    }
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void system_init(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < ARRAY_COUNT(fatal); i++) {
        if (signal(fatal[i], remove_and_end) == SIG_IGN)
            (void)signal(fatal[i], SIG_IGN);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* If this was left ignored, how a worker ended could not be learnt. */
    (void)signal(SIGCHLD, SIG_DFL);
}

uint64_t system_open_file_limit(void)
{
    return (uint64_t)sysconf(_SC_OPEN_MAX);
}

void system_remove_if_killed(const char *path)
{
    struct removal *removal = path ? malloc(sizeof(*removal) + strlen(path) + 1) : NULL;
    if (!removal)
        return;
    memcpy(removal->path, path, strlen(path) + 1);
    removal->owner = getpid();
    removal->next = removals;
    while (!atomic_compare_exchange_weak(&removals, &removal->next, removal))
        continue;
}

void system_forget_removals(void)
{
    for (struct removal *each = atomic_exchange(&removals, NULL), *next; each; each = next) {
        next = each->next;
        free(each);
    }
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
