#include "formats/base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0;
}

bool path_is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

char *path_absolute(const char *path)
{
    return realpath(path, NULL);
}

size_t path_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

bool folder_of_is_writable(const char *path)
{
    AUTO_FREE char *folder = strndup(path, path_folder_length(path));
    return folder && access(*folder ? folder : ".", W_OK | X_OK) == 0;
}

struct error *folder_list(const char *path, struct interner *names_ret)
{
    path = *path ? path : ".";
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno(errno, "cannot list %s", path);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            ok = interner_add_string(names_ret, entry->d_name) != INTERNER_NONE;
    }
    closedir(folder);
    return ok ? NULL : error_no_memory();
}

static const char *temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    return root && *root ? root : "/tmp";
}

static char *temporary_template(void)
{
    char *path;
    return asprintf(&path, "%s/rawprof-XXXXXX", temporary_root()) < 0 ? NULL : path;
}

struct error *temporary_folder_create(char **path_ret)
{
    AUTO_FREE char *path = temporary_template();
    if (!path || !mkdtemp(path))
        return error_errno(errno, "cannot make a temporary folder in %s", temporary_root());
    *path_ret = TAKE(path);
    return NULL;
}

void temporary_folder_remove(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

void file_remove(const char *path)
{
    unlink(path);
}

struct error *nameless_file_open(int *fd_ret)
{
    AUTO_FREE char *path = temporary_template();
    *fd_ret = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (*fd_ret < 0)
        return error_errno(errno, "cannot make a temporary file in %s", temporary_root());
    unlink(path);
    return NULL;
}
