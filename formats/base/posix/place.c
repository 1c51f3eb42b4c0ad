#include "formats/base/posix/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "formats/base/posix/account.h"
#include "formats/base/posix/retry.h"
#include "formats/base/text.h"

/* As the kernel allows. */
#define MOST_LINKS 40U

/* A link of another user's that the walk has followed. */
struct foreign_link {
    struct account owner;
    char *path;
};

struct walk {
    const char *given; /* The whole path, for messages. */
    bool follows_last;
    char *rest;         /* Owned. What is left to walk, from `folder_fd`. */
    struct buffer done; /* The path of `folder_fd`: empty, or ending with a slash. */
    int folder_fd;
    unsigned link_count;
    VECTOR(struct foreign_link) foreign_links;
};

static void walk_deinit(struct walk *walk)
{
    vector_for_each (link, &walk->foreign_links) {
        account_deinit(&link->owner);
        free(link->path);
    }
    vector_deinit(&walk->foreign_links);
    free(walk->rest);
    buffer_deinit(&walk->done);
    file_close(&walk->folder_fd);
}

static struct error *fail(const struct walk *walk, int cause)
{
    return error_errno(cause, "cannot write %s", walk->given);
}

static struct error *refuse(const struct walk *walk, const struct foreign_link *link)
{
    return error_new("will not write %s: the symbolic link %s belongs to user %u, who could not "
                     "write where it leads; if you mean that place, name it directly",
                     walk->given, link->path, link->owner.uid);
}

/* Takes over `rest`, which may be null for want of memory. */
static struct error *continue_with(struct walk *walk, char *rest)
{
    free(walk->rest);
    walk->rest = rest;
    if (!rest)
        return error_no_memory();
    if (*rest != '/' && walk->folder_fd >= 0)
        return NULL;
    file_close(&walk->folder_fd);
    buffer_clear(&walk->done);
    buffer_put_string(&walk->done, *rest == '/' ? "/" : "");
    walk->folder_fd = open(*rest == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    return walk->folder_fd < 0 ? fail(walk, errno) : NULL;
}

static bool is_sticky(int folder_fd)
{
    struct stat status;
    return fstat(folder_fd, &status) == 0 && status.st_mode & S_ISVTX;
}

/* Users other than root are wary only in folders such as /tmp, as the kernel is on their behalf. */
static bool is_foreign(const struct walk *walk, uid_t owner)
{
    return owner != 0 && owner != geteuid() && (geteuid() == 0 || is_sticky(walk->folder_fd));
}

static struct error *follow(struct walk *walk, int link_fd, uid_t owner, const char *name,
                            const char *after)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(link_fd, "", target, sizeof(target));
    if (size < 0 || ++walk->link_count > MOST_LINKS)
        return fail(walk, size < 0 ? errno : ELOOP);
    if (is_foreign(walk, owner)) {
        AUTO_FREE char *path = text_format("%s%s", buffer_string(&walk->done), name);
        if (!path || !vector_reserve(&walk->foreign_links, walk->foreign_links.count + 1))
            return error_no_memory();
        struct foreign_link *link = &walk->foreign_links.items[walk->foreign_links.count++];
        link->path = TAKE(path);
        account_init(&link->owner, owner);
    }
    return continue_with(walk, text_format("%.*s%s", (int)size, target, after));
}

/* The links in /proc are the kernel's, and only it can follow them. */
static bool is_in_proc(int folder_fd)
{
    struct statfs system;
    return fstatfs(folder_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Whether the account could write the entry, or put another in its place. */
static bool could_write(const struct account *account, const struct place *place, int folder_fd,
                        int entry_fd)
{
    if (entry_fd >= 0 &&
        (place->status.st_uid == account->uid || account_may(account, entry_fd, W_OK)))
        return true;
    return account_may(account, folder_fd, W_OK) &&
           (entry_fd < 0 || (S_ISREG(place->status.st_mode) && !is_sticky(folder_fd)));
}

static struct error *arrive(struct walk *walk, const char *name, int entry_fd, struct place *place)
{
    vector_for_each (link, &walk->foreign_links) {
        if (!could_write(&link->owner, place, walk->folder_fd, entry_fd))
            return refuse(walk, link);
    }
    place->path = text_format("%s%s", buffer_string(&walk->done), name);
    if (!place->path || walk->done.failed)
        return error_no_memory();
    place->name = place->path + walk->done.size;
    place->folder_fd = walk->folder_fd;
    walk->folder_fd = -1;
    return NULL;
}

/* Walks past one name. After the last one, place->name is set. */
static struct error *step(struct walk *walk, struct place *place)
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    const char *after = start + strcspn(start, "/");
    bool is_last = !*after;
    AUTO_FREE char *name = *start ? strndup(start, (size_t)(after - start)) : strdup(".");
    if (!name)
        return error_no_memory();
    vector_for_each (link, &walk->foreign_links) {
        if (!account_may(&link->owner, walk->folder_fd, X_OK))
            return refuse(walk, link);
    }

    bool in_proc = is_in_proc(walk->folder_fd);
    AUTO_CLOSE int fd =
        openat(walk->folder_fd, name, O_PATH | O_CLOEXEC | (in_proc ? 0 : O_NOFOLLOW));
    place->status = (struct stat){0};
    place->is_descriptor = in_proc;
    if (fd < 0 ? errno != ENOENT || !is_last : fstat(fd, &place->status) < 0)
        return fail(walk, errno);
    if (S_ISLNK(place->status.st_mode) && (!is_last || walk->follows_last))
        return follow(walk, fd, place->status.st_uid, name, after);
    if (is_last)
        return arrive(walk, name, fd, place);

    file_close(&walk->folder_fd);
    walk->folder_fd = fd;
    fd = -1;
    buffer_printf(&walk->done, "%s/", name);
    memmove(walk->rest, after, strlen(after) + 1);
    return NULL;
}

static struct error *find(struct place *place, const char *path, bool follows_last)
{
    *place = (struct place){.folder_fd = -1};
    CLEANUP(walk_deinit)
    struct walk walk = {.given = path, .follows_last = follows_last, .folder_fd = -1};
    if (!*path)
        return fail(&walk, ENOENT);
    struct error *error = continue_with(&walk, strdup(path));
    while (!error && walk.rest && !place->name)
        error = step(&walk, place);
    return error;
}

struct error *place_init(struct place *place, const char *path)
{
    return find(place, path, true);
}

struct error *place_init_entry(struct place *place, const char *path)
{
    return find(place, path, false);
}

void place_deinit(struct place *place)
{
    file_close(&place->folder_fd);
    free(TAKE(place->path));
}

bool place_is_stream(const struct place *place)
{
    return place->is_descriptor || (place->status.st_mode && !S_ISREG(place->status.st_mode));
}

int place_open(const struct place *place, int flags, mode_t mode)
{
    flags |= O_CLOEXEC | O_NOCTTY | (place->is_descriptor ? 0 : O_NOFOLLOW);
    return RETRY_IF_INTERRUPTED(openat(place->folder_fd, place->name, flags, mode));
}
