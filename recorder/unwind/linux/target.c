/*
 * A path is first opened with O_PATH, which acts on no device and waits for no FIFO, and is opened
 * for reading only after what it led to has been looked at.
 */
#include "recorder/unwind/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "recorder/linux/kernel.h"
#include "recorder/linux/procfs.h"
#include "recorder/privilege.h"

#define PROC_PATH_SIZE 96

/* Covers rounding to seconds, and small steps of the clock. */
#define START_TIME_SLACK_S 5

bool target_read_memory(os_pid pid, uint64_t address, void *into, size_t size)
{
    return kernel_read_memory(pid, &(struct os_read){address, into, size}, 1) == (ssize_t)size;
}

static int locate(const char *path, int flags)
{
    return open(path, O_PATH | O_CLOEXEC | flags);
}

static int locate_in_proc(os_pid pid, const char *name)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
    return locate(path, 0);
}

static int locate_in_root(os_pid pid, const char *path, int flags)
{
    AUTO_CLOSE int root = locate_in_proc(pid, "root");
    if (root < 0)
        return -1;
    struct open_how how = {
        .flags = (uint64_t)(O_PATH | O_CLOEXEC | flags),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    /* openat2 came with Linux 5.6, and older container runtimes forbid it. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
    return fd;
}

/* Consumes `located`. */
static int open_located(int located, struct stat *status_ret)
{
    AUTO_CLOSE int held = located;
    if (held < 0 || fstat(held, status_ret) < 0 || !S_ISREG(status_ret->st_mode))
        return -1;
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

static bool starts_with_head(int fd, uint64_t file_size, const struct buffer *head)
{
    uint8_t page[ARCH_PAGE_SIZE];
    size_t size = MIN_OF(MIN_OF(head->size, sizeof(page)), file_size);
    return !head->size ||
           (size && file_read_at(fd, 0, page, size) && memcmp(page, head->data, size) == 0);
}

/*
 * Devices are not compared: on overlayfs and btrfs, maps and stat name different ones. A process
 * can forge its head, so a copy is taken only if anyone may read it.
 */
static int open_if_mapped(int located, const struct binary *binary, bool head_identifies,
                          uint64_t *size_ret)
{
    struct stat status;
    int fd = open_located(located, &status);
    if (fd < 0)
        return -1;
    bool is_original =
        status.st_ino == binary->inode && (binary->head.size || status.st_dev == binary->device);
    bool may_be_copy = head_identifies && (status.st_mode & S_IROTH);
    *size_ret = (uint64_t)status.st_size;
    if (!(is_original || may_be_copy) || !starts_with_head(fd, *size_ret, &binary->head))
        file_close(&fd);
    return fd;
}

int target_open_mapped(const struct mapping *mapping, bool head_identifies, uint64_t *size_ret)
{
    const struct binary *binary = mapping->binary;
    int fd = open_if_mapped(locate_in_root(mapping->pid, binary_path(binary), 0), binary,
                            head_identifies, size_ret);
    if (fd < 0 && mapping->is_executable)
        fd = open_if_mapped(locate_in_proc(mapping->pid, "exe"), binary, head_identifies, size_ret);
    if (fd < 0) {
        char name[PROC_PATH_SIZE / 2];
        snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                 mapping->end);
        fd = open_if_mapped(locate_in_proc(mapping->pid, name), binary, head_identifies, size_ret);
    }
    if (fd < 0)
        fd = open_if_mapped(locate(binary_path(binary), 0), binary, head_identifies, size_ret);
    return fd;
}

static bool learn_user(os_pid pid, struct target_user *user)
{
    struct stat status;
    AUTO_CLOSE int folder = locate_in_proc(pid, "");
    AUTO_CLOSE int root = locate_in_proc(pid, "root");
    if (root < 0 || folder < 0 || fstat(folder, &status) < 0)
        return false;
    *user = (struct target_user){true, status.st_uid, user->start_unix_s};
    return true;
}

int target_open_path(os_pid pid, const char *path, uint64_t *size_ret)
{
    struct stat status;
    struct target_user user = {0};
    int fd = open_located(learn_user(pid, &user) ? locate_in_root(pid, path, 0) : locate(path, 0),
                          &status);
    if (fd < 0)
        return -1;
    *size_ret = (uint64_t)status.st_size;
    if (!(status.st_mode & S_IROTH) && status.st_uid != user.id && privilege_reads_all_files())
        file_close(&fd);
    return fd;
}

static int64_t start_unix_s(os_pid pid)
{
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    int64_t start_ticks = (int64_t)procfs_stat_number(pid, STAT_START_TIME);
    return time(NULL) - since_boot.tv_sec + start_ticks / sysconf(_SC_CLK_TCK);
}

int target_open_own_file(os_pid pid, os_pid own_pid, const char *path, struct target_user *user,
                         uint64_t *size_ret)
{
    if (!user->start_unix_s)
        user->start_unix_s = start_unix_s(pid);
    int located = -1;
    if (learn_user(pid, user))
        located = locate_in_root(pid, path, O_NOFOLLOW);
    else if (pid == own_pid)
        located = locate(path, O_NOFOLLOW);

    struct stat status;
    int fd = open_located(located, &status);
    if (fd < 0)
        return -1;
    *size_ret = (uint64_t)status.st_size;
    uid_t own_user = privilege_reads_all_files() ? 0 : geteuid();
    /* An older one was left by an earlier process with this id. */
    if (status.st_uid != (user->is_known ? user->id : own_user) ||
        status.st_mtime < user->start_unix_s - START_TIME_SLACK_S)
        file_close(&fd);
    return fd;
}
