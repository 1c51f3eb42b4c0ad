#include "recorder/linux/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "recorder/linux/kernel.h"

#define PATH_SIZE 96U
#define READ_SIZE 4096U

bool procfs_says_gone(void)
{
    return errno == ENOENT || errno == ESRCH;
}

bool procfs_says_refused(void)
{
    return errno == EACCES || errno == EPERM;
}

struct procfs_name procfs_in_task(os_tid tid, const char *name)
{
    struct procfs_name path;
    snprintf(path.text, sizeof(path.text), "task/%u/%s", tid, name);
    return path;
}

int procfs_open(os_tid id, const char *name)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
    return kernel_open(path);
}

/* Closes the descriptor, which may be -1. */
static bool append_all(int opened, size_t most, struct buffer *out)
{
    CLEANUP(kernel_close) int fd = opened;
    for (size_t done = 0; fd >= 0 && done < most;) {
        uint8_t *room = buffer_room(out, READ_SIZE);
        ssize_t count = room ? kernel_read(fd, done, room, MIN_OF(most - done, READ_SIZE)) : -1;
        if (count <= 0)
            return count == 0;
        out->size += (size_t)count;
        done += (size_t)count;
    }
    return fd >= 0;
}

bool procfs_append(os_tid id, const char *name, size_t most, struct buffer *out)
{
    return append_all(procfs_open(id, name), most, out);
}

static char *read_all(int opened)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!append_all(opened, SIZE_MAX, &text))
        return NULL;
    errno = text.size ? ENOMEM : ESRCH;
    return *buffer_string(&text) ? (char *)TAKE(text.data) : NULL;
}

char *procfs_read(os_tid id, const char *name)
{
    return read_all(procfs_open(id, name));
}

char *procfs_read_path(const char *path)
{
    return read_all(kernel_open(path));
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

bool procfs_reread(int fd, struct procfs_line *line_ret)
{
    ssize_t count = kernel_read(fd, 0, line_ret->text, sizeof(line_ret->text));
    bool is_whole = count > 0 && (size_t)count < sizeof(line_ret->text);
    line_ret->text[is_whole ? count : 0] = 0;
    if (!is_whole && count >= 0)
        errno = count ? EOVERFLOW : ESRCH;
    return is_whole;
}

bool procfs_read_kept(int *fd, size_t *spare_fds, os_pid pid, os_tid tid, const char *name,
                      struct procfs_line *line_ret)
{
    if (*fd >= 0)
        return procfs_reread(*fd, line_ret);
    line_ret->text[0] = 0;
    *fd = procfs_open(pid, procfs_in_task(tid, name).text);
    bool is_read = *fd >= 0 && procfs_reread(*fd, line_ret);
    if (is_read && *spare_fds > 0)
        --*spare_fds;
    else
        kernel_close(fd);
    return is_read;
}

void procfs_close_kept(int *fd, size_t *spare_fds)
{
    *spare_fds += *fd >= 0;
    kernel_close(fd);
}

uint64_t procfs_stat_field(const char *stat, enum procfs_stat_field wanted)
{
    /* The second field is the name in brackets, which may hold anything. */
    const char *at = strrchr(stat, ')');
    for (unsigned field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return 0;
    return wanted == STAT_STATE ? (uint8_t)at[1] : strtoull(at, NULL, 10);
}

uint64_t procfs_stat_number(os_pid pid, enum procfs_stat_field wanted)
{
    /* The process's own file costs more, since it adds up all the threads. */
    struct procfs_line stat;
    return procfs_read_kept(&(int){-1}, &(size_t){0}, pid, pid, "stat", &stat)
               ? procfs_stat_field(stat.text, wanted)
               : 0;
}
