#include "formats/object/file_facts.h"

#include <io.h>

#include "formats/base/file.h"
#include "formats/base/windows/win32.h"

bool file_facts_read(const char *path, struct file_facts *facts_ret)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    FILE_BASIC_INFO times;
    /* Only on a drive: opening a share would log in to its server. */
    if (path[0] && path[1] == ':')
        error_free(file_open_regular(path, &fd, &size));
    if (fd < 0 || !GetFileInformationByHandleEx((HANDLE)_get_osfhandle(fd), FileBasicInfo, &times,
                                                sizeof(times)))
        return false;
    *facts_ret = (struct file_facts){
        .size = size,
        .modified = times.LastWriteTime.QuadPart,
        .changed = MAX_OF(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart),
    };
    return true;
}

bool file_facts_owner_is_trusted(const struct file_facts *facts)
{
    (void)facts;
    return true;
}
