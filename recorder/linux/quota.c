/*
 * CPU quotas are those of cgroups, in version 1 or 2. A limit can be on any ancestor of a process's
 * own group. Going up also finds a container's group where that is mounted as the root.
 */
#include "recorder/linux/quota.h"
#include "formats/base/duration.h"
#include "recorder/linux/procfs.h"
#include "recorder/linux/tracker.h"

static const struct cgroup_version {
    const char *folder;
    const char *limit_file; /* Starts with a digit if there is a limit. */
    const char *key;        /* In cpu.stat. */
    uint64_t unit_ns;
} version_1 = {"/cpu", "cpu.cfs_quota_us", "\nthrottled_time ", 1},
  version_2 = {"", "cpu.max", "\nthrottled_usec ", NS_PER_US};

struct os_quota {
    const struct cgroup_version *version;
    struct buffer groups; /* The folders of those that have a limit, each with a NUL. */
};

static char *read_in(const char *folder, const char *name)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    return procfs_read_path(buffer_string(&path));
}

/* Each line is "ID:CONTROLLERS:PATH". Version 2, which lists none, is used if 1 lacks `cpu`. */
static const char *find_group(const char *lines, const struct cgroup_version **version_ret)
{
    static const char *const marks[] = {":cpu:", ":cpu,", ",cpu:", ",cpu,"};
    for (size_t i = 0; i < ARRAY_COUNT(marks); i++) {
        const char *mark = strstr(lines, marks[i]);
        *version_ret = &version_1;
        if (mark)
            return strchr(mark, '/');
    }
    *version_ret = &version_2;
    const char *mark = strstr(lines, "0::/");
    return mark ? strchr(mark, '/') : NULL;
}

struct os_quota *quota_find(const char *lines, const char *mount)
{
    struct os_quota found = {0};
    const char *group = find_group(lines, &found.version);
    if (!group)
        return NULL;
    for (size_t size = strcspn(group, "\n");; size--) {
        if (size && (group[size - 1] == '/' || !strchr("/\n", group[size])))
            continue;
        AUTO_BUFFER struct buffer folder = {0};
        buffer_printf(&folder, "%s%s%.*s", mount, found.version->folder, (int)size, group);
        AUTO_FREE char *limit = read_in(buffer_string(&folder), found.version->limit_file);
        if (limit && *limit >= '0' && *limit <= '9')
            buffer_put(&found.groups, buffer_string(&folder), folder.size + 1);
        if (!size)
            break;
    }
    struct os_quota *quota = found.groups.size ? malloc(sizeof(*quota)) : NULL;
    if (quota)
        *quota = found;
    else
        buffer_deinit(&found.groups);
    return quota;
}

struct os_quota *os_quota_open(struct os_process *process)
{
    AUTO_FREE char *lines = procfs_read(process->pid, "cgroup");
    return lines ? quota_find(lines, "/sys/fs/cgroup") : NULL;
}

void os_quota_close(struct os_quota *quota)
{
    if (quota)
        buffer_deinit(&quota->groups);
    free(quota);
}

uint64_t os_quota_throttled_time(const struct os_quota *quota)
{
    uint64_t total = 0;
    for (size_t at = 0; at < quota->groups.size;) {
        const char *folder = (const char *)quota->groups.data + at;
        AUTO_FREE char *stat = read_in(folder, "cpu.stat");
        const char *field = stat ? strstr(stat, quota->version->key) : NULL;
        total += field ? strtoull(field + strlen(quota->version->key), NULL, 10) : 0;
        at += strlen(folder) + 1;
    }
    return total * quota->version->unit_ns;
}
