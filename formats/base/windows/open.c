#include "formats/base/windows/open.h"

#include <fcntl.h>
#include <io.h>

#define LONGEST_PATH 32768U

/* Pauses double from 1 ms up to this, so they add up to twice as much. */
#define LONGEST_PAUSE_MS 1024U

int descriptor_from_handle(HANDLE file)
{
    if (file == INVALID_HANDLE_VALUE)
        return -1;
    int fd = _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT);
    if (fd < 0) {
        CloseHandle(file);
        SetLastError(ERROR_TOO_MANY_OPEN_FILES);
    }
    return fd;
}

int open_descriptor(const char *path, DWORD access, DWORD sharing, DWORD disposition)
{
    return descriptor_from_handle(CreateFileA(path, access, sharing, NULL, disposition, 0, NULL));
}

struct private_access {
    SECURITY_DESCRIPTOR descriptor;
    ACL list;
    uint8_t entries[sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE];
    TOKEN_USER user;
    uint8_t user_id[SECURITY_MAX_SID_SIZE];
};

static bool private_access_init(struct private_access *access)
{
    AUTO_HANDLE HANDLE token = NULL;
    DWORD size = sizeof(access->user) + sizeof(access->user_id);
    return OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token) &&
           GetTokenInformation(token, TokenUser, &access->user, size, &size) &&
           InitializeAcl(&access->list, sizeof(access->list) + sizeof(access->entries),
                         ACL_REVISION) &&
           AddAccessAllowedAce(&access->list, ACL_REVISION, FILE_ALL_ACCESS,
                               access->user.User.Sid) &&
           InitializeSecurityDescriptor(&access->descriptor, SECURITY_DESCRIPTOR_REVISION) &&
           SetSecurityDescriptorDacl(&access->descriptor, true, &access->list, false) &&
           SetSecurityDescriptorControl(&access->descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED);
}

int open_new(const char *path, DWORD sharing, bool is_private)
{
    struct private_access access;
    SECURITY_ATTRIBUTES attributes = {sizeof(attributes), is_private ? &access.descriptor : NULL,
                                      false};
    if (is_private && !private_access_init(&access))
        return -1;
    return descriptor_from_handle(
        CreateFileA(path, GENERIC_WRITE, sharing, &attributes, CREATE_NEW, 0, NULL));
}

/* After a failure: pauses, if another program may be holding the file and there is patience left.
 */
static bool wait_for_holder(DWORD *pause_ms)
{
    DWORD cause = GetLastError();
    if (*pause_ms > LONGEST_PAUSE_MS ||
        (cause != ERROR_SHARING_VIOLATION && cause != ERROR_ACCESS_DENIED &&
         cause != ERROR_USER_MAPPED_FILE))
        return false;
    Sleep(*pause_ms);
    *pause_ms *= 2;
    return true;
}

bool move_file(const char *from, const char *to)
{
    for (DWORD pause_ms = 1; !MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING);) {
        if (!wait_for_holder(&pause_ms))
            return false;
    }
    return true;
}

bool delete_file(const char *path)
{
    for (DWORD pause_ms = 1; !DeleteFileA(path);) {
        if (!wait_for_holder(&pause_ms))
            return false;
    }
    return true;
}

bool folder_accepts_file(const char *folder, size_t length)
{
    AUTO_BUFFER struct buffer probe = {0};
    buffer_printf(&probe, "%.*srawprof-%lu.part", (int)length, folder, GetCurrentProcessId());
    HANDLE file = CreateFileA(buffer_string(&probe), GENERIC_WRITE, 0, NULL, CREATE_NEW,
                              FILE_FLAG_DELETE_ON_CLOSE, NULL);
    return file != INVALID_HANDLE_VALUE && CloseHandle(file);
}

bool path_is_folder(const char *path)
{
    DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

bool path_is_device(const char *path)
{
    AUTO_FREE char *full = _fullpath(NULL, path, 0);
    if (!full || (strncmp(full, "\\\\.\\", 4) != 0 && strncmp(full, "\\\\?\\", 4) != 0))
        return false;
    const char *rest = full + 4;
    return !(*rest && strncmp(rest + 1, ":\\", 2) == 0) && _strnicmp(rest, "UNC\\", 4) != 0;
}

char *path_resolve(const char *path)
{
    DWORD attributes = GetFileAttributesA(path);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT))
        return strdup(path);
    AUTO_HANDLE HANDLE file = CreateFileA(path, 0, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    AUTO_FREE char *resolved = malloc(LONGEST_PATH);
    DWORD size = resolved ? GetFinalPathNameByHandleA(file, resolved, LONGEST_PATH, 0) : 0;
    return strdup(size && size < LONGEST_PATH ? resolved : path);
}
