#include "recorder/linux/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/file.h"

enum {
    LONG_READ_SIZE = 16384
};

int procfs_open(os_tid id, const char *name)
{
    char path[96];
    snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool procfs_reread(int fd, char *text, size_t size)
{
    ssize_t count = pread(fd, text, size - 1, 0);
    text[MAX_OF(count, 0)] = 0;
    if (count == 0)
        errno = ESRCH;
    return count > 0;
}

bool procfs_read(os_tid id, const char *name, char *text, size_t size)
{
    size_t no_spare_fds = 0;
    return procfs_file_read(&(struct procfs_file){-1}, &no_spare_fds, id, name, text, size);
}

bool procfs_read_long(os_tid id, const char *name, size_t most, struct buffer *out)
{
    AUTO_CLOSE int fd = procfs_open(id, name);
    if (fd < 0)
        return false;
    while (most > 0) {
        uint8_t *room = buffer_room(out, LONG_READ_SIZE);
        ssize_t count = room ? read(fd, room, MIN_OF(most, LONG_READ_SIZE)) : -1;
        if (count <= 0)
            return count == 0;
        out->size += (size_t)count;
        most -= (size_t)count;
    }
    return true;
}

const char *procfs_field(const char *status, const char *key)
{
    char needle[32];
    int length = snprintf(needle, sizeof(needle), "\n%s:", key);
    const char *found = strstr(status, needle);
    return found ? found + length + strspn(found + length, " \t") : "";
}

uint64_t procfs_number(const char *status, const char *key, int base)
{
    return strtoull(procfs_field(status, key), NULL, base);
}

uint64_t procfs_stat_number(os_tid tid, int wanted)
{
    char text[PROCFS_STAT_SIZE];
    return procfs_read(tid, "stat", text, sizeof(text)) ? procfs_stat_field(text, wanted) : 0;
}

uint64_t procfs_stat_field(const char *text, int wanted)
{
    /* The second field is the name in brackets, which may hold anything. */
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

os_tid procfs_own_id(const char *status, os_tid otherwise)
{
    char *rest;
    for (const char *at = procfs_field(status, "NSpid"); *at && *at != '\n'; at = rest) {
        unsigned long id = strtoul(at, &rest, 10);
        if (rest == at)
            break;
        otherwise = (os_tid)id;
    }
    return otherwise;
}

void procfs_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            visit(context, (uint32_t)strtoul(entry->d_name, NULL, 10));
    }
    closedir(listing);
}

bool procfs_file_read(struct procfs_file *file, size_t *spare_fds, os_tid id, const char *name,
                      char *text, size_t size)
{
    if (file->fd >= 0)
        return procfs_reread(file->fd, text, size);
    text[0] = 0;
    int fd = procfs_open(id, name);
    if (fd < 0)
        return false;
    bool was_read = procfs_reread(fd, text, size);
    if (was_read && *spare_fds > 0) {
        --*spare_fds;
        file->fd = fd;
    } else {
        close(fd);
    }
    return was_read;
}

void procfs_file_close(struct procfs_file *file, size_t *spare_fds)
{
    *spare_fds += file->fd >= 0;
    file_close(&file->fd);
}
