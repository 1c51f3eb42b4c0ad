/* Files are opened with our own rights, and a relative name from our own folder. */
#include "recorder/writer/source_access.h"

#include <io.h>

#include "formats/base/file.h"
#include "formats/base/hash.h"
#include "formats/base/windows/win32.h"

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
    /* Opening a share would log in to its server. */
    if (!whole || !whole[0] || whole[1] != ':')
        return false;
    buffer_put_string(path, whole);
    error_free(file_open_regular(whole, &source_ret->fd, &source_ret->size));
    FILE_BASIC_INFO times;
    if (source_ret->fd < 0 || !GetFileInformationByHandleEx((HANDLE)_get_osfhandle(source_ret->fd),
                                                            FileBasicInfo, &times, sizeof(times))) {
        file_close(&source_ret->fd);
        return false;
    }
    uint64_t changed = (uint64_t)MAX_OF(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart);
    source_ret->version = hash_bytes(hash_mix(changed, source_ret->size), whole, strlen(whole));
    source_ret->is_newer = changed > access->start_ticks;
    return true;
}
