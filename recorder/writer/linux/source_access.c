/*
 * Paths are followed here one part at a time, and not by the kernel, which would use our rights
 * instead of the process's, and would not tell of a link that now leads somewhere else.
 */
#include "recorder/writer/source_access.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/hash.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"
#include "recorder/linux/procfs.h"

enum {
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    MOST_ANCESTORS = 64,
    MOST_STEPS = 256, /* Parts of a path, with those of its links. */
    PROC_PATH_SIZE = 32,
};

struct source_access {
    os_pid pid;
    int root; /* Held only if it is not ours, to spare descriptors. */
    char *folder;
    int64_t start_unix_ns;
    uid_t user;
    VECTOR(gid_t) groups;
};

static int64_t ns_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec);
}

/* A forked process runs code that its ancestors loaded. They share the address of their stack. */
static uint64_t program_start_ticks(os_pid pid)
{
    uint64_t ticks = 0;
    uint64_t stack = 0;
    for (int i = 0; i < MOST_ANCESTORS; i++) {
        AUTO_FREE char *line = procfs_read(pid, "stat");
        if (!line || (i && procfs_stat_field(line, STAT_START_STACK) != stack))
            break;
        stack = procfs_stat_field(line, STAT_START_STACK);
        ticks = procfs_stat_field(line, STAT_START_TIME);
        bool is_fork = procfs_stat_field(line, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC;
        AUTO_FREE char *status = is_fork ? procfs_read(pid, "status") : NULL;
        if (!status)
            break;
        pid = (os_pid)procfs_number(status, "PPid", 10);
    }
    return ticks;
}

/* The end of the clock tick, so that a file written just before the start is older. */
static int64_t unix_ns_of_tick(uint64_t ticks)
{
    struct timespec now;
    struct timespec since_boot;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return ns_of(now) - ns_of(since_boot) + (int64_t)((ticks + 1) * STAT_TICK_NS);
}

/* The last of the four ids on a line of the status is the one for files. */
static uint32_t file_system_id(const char *status, const char *key)
{
    char *at = (char *)procfs_field(status, key);
    for (int i = 0; i < 3; i++)
        (void)strtoul(at, &at, 10);
    return (uint32_t)strtoul(at, NULL, 10);
}

static bool learn_rights(struct source_access *access)
{
    AUTO_FREE char *status = procfs_read(access->pid, "status");
    if (!status || !*procfs_field(status, "Uid"))
        return false;
    access->user = file_system_id(status, "Uid");
    access->groups.count = 0;
    gid_t group = file_system_id(status, "Gid");
    char *end = (char *)procfs_field(status, "Groups");
    for (const char *at = NULL; at != end && vector_append(&access->groups, group);) {
        at = end;
        group = (gid_t)strtoul(at, &end, 10);
    }
    return true;
}

static char *read_link(int folder, const char *name)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(folder, name, target, sizeof(target));
    return size > 0 && size < PATH_MAX ? text_format("%.*s", (int)size, target) : NULL;
}

/* Two mount namespaces can show different files below one root folder. */
static bool shares_our_files(int process)
{
    AUTO_FREE char *root = read_link(process, "root");
    AUTO_FREE char *theirs = read_link(process, "ns/mnt");
    AUTO_FREE char *ours = read_link(AT_FDCWD, "/proc/self/ns/mnt");
    return root && theirs && ours && strcmp(root, "/") == 0 && strcmp(theirs, ours) == 0;
}

/* After chroot, the kernel spells the current folder from our root. */
static char *read_current_folder(int process)
{
    AUTO_FREE char *root = read_link(process, "root");
    AUTO_FREE char *folder = read_link(process, "cwd");
    size_t skip = root && root[1] ? strlen(root) : 0;
    if (!root || !folder || strncmp(folder, root, skip) != 0)
        return NULL;
    return strdup(strcmp(folder, "/") == 0 ? "" : folder + skip);
}

struct source_access *source_access_create(os_pid pid)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32, pid);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    struct source_access *access = process < 0 ? NULL : calloc(1, sizeof(*access));
    if (!access)
        return NULL;
    bool is_ours = shares_our_files(process);
    access->pid = pid;
    access->root = is_ours ? -1 : openat(process, "root", O_PATH | O_CLOEXEC);
    access->folder = read_current_folder(process);
    access->start_unix_ns = unix_ns_of_tick(program_start_ticks(pid));
    if ((!is_ours && access->root < 0) || !learn_rights(access))
        source_access_destroy(TAKE(access));
    return access;
}

void source_access_destroy(struct source_access *access)
{
    if (!access)
        return;
    file_close(&access->root);
    free(access->folder);
    vector_deinit(&access->groups);
    free(access);
}

/* `right` is R_OK or X_OK, and `status` is that of the entry `name`. */
static bool is_allowed(const struct source_access *access, int folder, const char *name,
                       const struct stat *status, int right)
{
    if (access->user == 0)
        return true;
    /* For our own user the kernel can say, which takes access control lists into account. */
    if (access->user == getuid())
        return faccessat(folder, name, right, 0) == 0;
    int shift = 0;
    vector_for_each (group, &access->groups)
        shift = *group == status->st_gid ? 3 : shift;
    return status->st_mode >> (status->st_uid == access->user ? 6 : shift) & (mode_t)right;
}

struct walk {
    const struct source_access *access;
    int folder;
    int depth; /* Of the folder, below the root. */
    char *path;
    char *rest; /* Within `path`. */
    int64_t changed_unix_ns;
};

static void walk_deinit(struct walk *walk)
{
    file_close(&walk->folder);
    free(walk->path);
}

/* Consumes the descriptor. */
static bool enter(struct walk *walk, int folder, int depth)
{
    struct stat status;
    file_close(&walk->folder);
    walk->folder = folder;
    walk->depth = depth;
    return folder >= 0 && fstat(folder, &status) == 0 &&
           is_allowed(walk->access, folder, ".", &status, X_OK);
}

/* Goes on with `target`, and then with what is left of the path. */
static bool follow(struct walk *walk, const char *target)
{
    char *path = target ? text_format("%s/%s", target, walk->rest ? walk->rest : "") : NULL;
    free(walk->path);
    walk->path = walk->rest = path;
    if (!path || path[0] != '/')
        return path;
    int root = walk->access->root;
    return enter(walk, openat(root, root < 0 ? "/" : ".", O_PATH | O_CLOEXEC), 0);
}

static bool open_file(struct walk *walk, const char *name, struct opened_source *source_ret)
{
    struct stat status;
    int fd = openat(walk->folder, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        !is_allowed(walk->access, walk->folder, name, &status, R_OK)) {
        file_close(&fd);
        return false;
    }
    /* Unlike the time of modification, this one cannot be set back. */
    int64_t changed = ns_of(status.st_ctim);
    uint64_t version[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                          (uint64_t)changed};
    *source_ret = (struct opened_source){
        .fd = fd,
        .size = (uint64_t)status.st_size,
        .version = hash_bytes(0, version, sizeof(version)),
        .is_newer = MAX_OF(changed, walk->changed_unix_ns) > walk->access->start_unix_ns,
    };
    return true;
}

static bool step(struct walk *walk, const char *name, const struct stat *status)
{
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *target = read_link(walk->folder, name);
        walk->changed_unix_ns = MAX_OF(walk->changed_unix_ns, ns_of(status->st_ctim));
        return follow(walk, target);
    }
    int depth = walk->depth + (strcmp(name, "..") == 0 ? -1 : 1);
    return strcmp(name, ".") == 0 || depth < 0 ||
           enter(walk, openat(walk->folder, name, O_PATH | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY),
                 depth);
}

bool source_access_open(struct source_access *access, const char *name, struct buffer *path,
                        struct opened_source *source_ret)
{
    if (name[0] != '/' && !access->folder)
        return false;
    if (name[0] != '/')
        buffer_printf(path, "%s/", access->folder);
    buffer_put_string(path, strncmp(name, "./", 2) == 0 ? name + 2 : name);
    /* It may have given up rights. If it has ended, it is judged by those that it last had. */
    learn_rights(access);

    CLEANUP(walk_deinit) struct walk walk = {.access = access, .folder = -1};
    bool is_going = follow(&walk, buffer_string(path));
    for (int i = 0; is_going && i < MOST_STEPS; i++) {
        struct stat status;
        const char *part = strtok_r(NULL, "/", &walk.rest);
        if (!part || fstatat(walk.folder, part, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return false;
        if (S_ISREG(status.st_mode))
            return open_file(&walk, part, source_ret);
        is_going = step(&walk, part, &status);
    }
    return false;
}
