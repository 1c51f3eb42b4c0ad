#include "formats/base/posix/account.h"

#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static void read_user(struct account *account)
{
    CLEANUP(close_stream) FILE *file = fopen("/etc/passwd", "re");
    for (const struct passwd *user; file && (user = fgetpwent(file));) {
        if (user->pw_uid != account->uid)
            continue;
        account->gid = user->pw_gid;
        account->name = strdup(user->pw_name);
        account->home = strdup(user->pw_dir);
        return;
    }
}

static void read_groups(struct account *account)
{
    CLEANUP(close_stream) FILE *file = fopen("/etc/group", "re");
    for (const struct group *group; file && (group = fgetgrent(file));) {
        for (char *const *member = group->gr_mem; *member; member++) {
            if (strcmp(*member, account->name) == 0)
                (void)vector_append(&account->groups, group->gr_gid);
        }
    }
}

void account_init(struct account *account, uid_t uid)
{
    *account = (struct account){.uid = uid, .gid = NO_GROUP};
    /* The C library has one buffer for all threads, and musl has no functions that avoid it. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    read_user(account);
    if (account->name)
        read_groups(account);
    pthread_mutex_unlock(&lock);
}

void account_deinit(struct account *account)
{
    free(TAKE(account->name));
    free(TAKE(account->home));
    vector_deinit(&account->groups);
}

static bool read_id(const char *variable, uint32_t *id_ret)
{
    const char *text = getenv(variable);
    if (!text)
        return false;
    char *rest;
    unsigned long id = strtoul(text, &rest, 10);
    *id_ret = (uint32_t)id;
    return *text && !*rest && id < UINT32_MAX;
}

bool account_invoker_ids(uid_t *uid_ret, gid_t *gid_ret)
{
    return geteuid() == 0 && read_id("SUDO_UID", uid_ret) && read_id("SUDO_GID", gid_ret) &&
           *uid_ret != 0;
}

bool account_init_invoker(struct account *account)
{
    uid_t uid;
    gid_t gid;
    *account = (struct account){0};
    if (!account_invoker_ids(&uid, &gid))
        return false;
    account_init(account, uid);
    account->gid = gid;
    return true;
}

static void set_variable(const char *name, const char *value)
{
    if (value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

void account_set_environment(const struct account *account)
{
    char runtime[32];
    snprintf(runtime, sizeof(runtime), "/run/user/%u", account->uid);
    set_variable("HOME", account->home ? account->home : getenv("SUDO_HOME"));
    set_variable("USER", getenv("SUDO_USER"));
    set_variable("LOGNAME", getenv("SUDO_USER"));
    set_variable("XDG_RUNTIME_DIR", access(runtime, F_OK) == 0 ? runtime : NULL);
}

void account_give_to_invoker(int fd)
{
    uid_t uid;
    gid_t gid;
    /* Some file systems have no owners, and can hold the file all the same. */
    if (account_invoker_ids(&uid, &gid))
        (void)!fchownat(fd, "", uid, gid, AT_EMPTY_PATH);
}

static bool is_in_group(const struct account *account, gid_t gid)
{
    vector_for_each (group, &account->groups) {
        if (*group == gid)
            return true;
    }
    return account->gid == gid;
}

bool account_may(const struct account *account, int fd, unsigned access)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    unsigned shift = is_in_group(account, status.st_gid) ? 3 : 0;
    if (status.st_uid == account->uid)
        shift = 6;
    return (status.st_mode >> shift & access) == access;
}
