/* Files are opened with our own rights, and a relative name from our own folder. */
#include "recorder/writer/source_access.h"

#include "formats/base/file.h"
#include "formats/base/hash.h"
#include "formats/base/windows/win32.h"
#include "formats/object/file_facts.h"

struct source_access {
    uint64_t start_ticks;
};

struct source_access *source_access_create(os_pid pid)
{
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, false, pid);
    FILETIME start;
    FILETIME unused;
    if (!process || !GetProcessTimes(process, &start, &unused, &unused, &unused))
        return NULL;
    struct source_access *access = malloc(sizeof(*access));
    if (access)
        access->start_ticks = file_time_ticks(start);
    return access;
}

void source_access_destroy(struct source_access *access)
{
    free(access);
}

bool source_access_open(struct source_access *access, const char *name, struct buffer *path,
                        struct opened_source *source_ret)
{
    AUTO_FREE char *whole = _fullpath(NULL, name, 0);
    struct file_facts facts;
    if (!whole || !file_facts_read(whole, &facts))
        return false;
    buffer_put_string(path, whole);
    error_free(file_open_regular(whole, &source_ret->fd, &source_ret->size));
    source_ret->version = hash_bytes(hash_bytes(0, &facts, sizeof(facts)), whole, strlen(whole));
    source_ret->is_newer = (uint64_t)facts.changed > access->start_ticks;
    return source_ret->fd >= 0;
}
