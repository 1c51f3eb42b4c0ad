#include "recorder/writer/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/posix/account.h"
#include "formats/base/posix/place.h"
#include "formats/base/process.h"
#include "formats/base/text.h"
#include "formats/raw/overwrite.h"

/* Whoever asks whether a file is held holds it too, for a moment. */
#define LOCK_ATTEMPTS 5U
#define LOCK_PAUSE_NS (10 * NS_PER_MS)

bool disk_is_stream(const char *path)
{
    AUTO_PLACE struct place place;
    error_free(place_init(&place, path));
    return strcmp(path, "-") == 0 || (place.path && place_is_stream(&place));
}

/* An inherited descriptor is never close-on-exec: that is os_prepare's stand-in for a closed one.
 */
bool disk_has_standard_output(void)
{
    return fcntl(STDOUT_FILENO, F_GETFD) == 0 &&
           (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

struct error *disk_check_recording(const char *path, char **resolved_ret)
{
    AUTO_PLACE struct place place;
    struct error *error = place_init(&place, path);
    if (error)
        return error;
    bool exists = place.status.st_mode != 0;
    bool needs_folder = !exists || (!place_is_stream(&place) && place.status.st_size);
    if (S_ISDIR(place.status.st_mode))
        return error_errno(EISDIR, "cannot write %s", path);
    if (((exists || place.is_descriptor) &&
         faccessat(place.folder_fd, place.name, W_OK, AT_EACCESS) < 0) ||
        (needs_folder && faccessat(place.folder_fd, ".", W_OK | X_OK, AT_EACCESS) < 0))
        return error_errno(errno, "cannot write %s", path);
    *resolved_ret = TAKE(place.path);
    return NULL;
}

/* False if another recorder has the file. Some file systems have no locks, and then none has. */
static bool lock(const struct place *place, int fd, struct stat *status_ret)
{
    for (unsigned attempt = 1; flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         attempt++) {
        if (attempt == LOCK_ATTEMPTS)
            return false;
        process_sleep(LOCK_PAUSE_NS);
    }
    /* It may have set the file aside, and let go of it, since we opened it. */
    struct stat named;
    return fstat(fd, status_ret) == 0 &&
           fstatat(place->folder_fd, place->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           named.st_ino == status_ret->st_ino;
}

/* An empty file of our own user's, as from mktemp, is meant to be filled. */
static bool is_placeholder(const struct stat *status)
{
    uid_t uid;
    gid_t gid;
    return status->st_size == 0 && (status->st_uid == geteuid() ||
                                    (account_invoker_ids(&uid, &gid) && status->st_uid == uid));
}

/* Frees the name, unless it has a placeholder, which is then left open in *fd_ret. */
static struct error *make_way(const struct place *place, const char *path, int *fd_ret)
{
    AUTO_CLOSE int fd = place_open(place, O_WRONLY | O_NONBLOCK, 0);
    struct stat status;
    if (fd < 0)
        return errno == ENOENT ? NULL : error_errno(errno, "cannot write %s", path);
    if (!lock(place, fd, &status))
        return overwrite_refuse_live(path);
    if (is_placeholder(&status)) {
        *fd_ret = fd;
        fd = -1;
        return NULL;
    }
    AUTO_FREE char *old = text_format("%s" DISK_OLD_SUFFIX, place->name);
    if (!old || (status.st_size ? renameat(place->folder_fd, place->name, place->folder_fd, old)
                                : unlinkat(place->folder_fd, place->name, 0)) < 0)
        return error_errno(errno, "cannot move %s out of the way", path);
    return NULL;
}

static struct error *create_file(const struct place *place, const char *path, int *fd_ret)
{
    AUTO_CLOSE int fd = place_open(place, O_WRONLY | O_CREAT | O_EXCL, 0600);
    struct stat status;
    if (fd < 0 && errno != EEXIST)
        return error_errno(errno, "cannot write %s", path);
    if (fd < 0 || !lock(place, fd, &status) || status.st_size)
        return overwrite_refuse_live(path);
    account_give_to_invoker(fd);
    *fd_ret = fd;
    fd = -1;
    return NULL;
}

struct error *disk_create_recording(const char *path, int *fd_ret)
{
    *fd_ret = -1;
    AUTO_PLACE struct place place;
    struct error *error = place_init(&place, path);
    if (error)
        return error;
    if (place_is_stream(&place)) {
        *fd_ret = place_open(&place, O_WRONLY | O_TRUNC, 0);
        return *fd_ret < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
    }
    error = make_way(&place, path, fd_ret);
    if (error || *fd_ret < 0)
        return error ? error : create_file(&place, path, fd_ret);
    /* Some file systems have no modes, and can hold a recording all the same. */
    fchmod(*fd_ret, 0600);
    return NULL;
}

struct error *disk_close(int *fd, const char *path)
{
    int closing = *fd;
    *fd = -1;
    if (closing > STDERR_FILENO && close(closing) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}

struct error *disk_rename(const char *from, const char *to)
{
    AUTO_PLACE struct place place;
    struct error *error = place_init_entry(&place, from);
    if (!error &&
        renameat(place.folder_fd, place.name, place.folder_fd, to + path_folder_length(to)) < 0)
        return error_errno(errno, "cannot move %s to %s", from, to);
    return error;
}

struct error *disk_remove(const char *path)
{
    AUTO_PLACE struct place place;
    struct error *error = place_init_entry(&place, path);
    if (!error && unlinkat(place.folder_fd, place.name, 0) < 0 && errno != ENOENT)
        return error_errno(errno, "cannot remove %s", path);
    return error;
}

static struct error *make_one_folder(const char *path)
{
    AUTO_PLACE struct place place;
    struct error *error = place_init(&place, path);
    if (error || place.status.st_mode)
        return error;
    if (mkdirat(place.folder_fd, place.name, 0777) < 0)
        return errno == EEXIST ? NULL : error_errno(errno, "cannot create %s", path);
    AUTO_CLOSE int fd = place_open(&place, O_PATH | O_DIRECTORY, 0);
    account_give_to_invoker(fd);
    return NULL;
}

struct error *disk_make_folder(const char *path)
{
    AUTO_FREE char *whole = text_format("%s/", path);
    if (!whole)
        return error_no_memory();
    struct error *error = NULL;
    for (char *slash = whole; !error && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!path_exists(whole))
            error = make_one_folder(whole);
        *slash = '/';
    }
    AUTO_PLACE struct place place = {0};
    if (!error)
        error = place_init(&place, whole);
    if (!error && faccessat(place.folder_fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return error_errno(errno, "cannot write in %s", path);
    return error;
}
