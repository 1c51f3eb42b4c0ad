#include "formats/base/user.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/posix/account.h"

bool user_is_behind_sudo(void)
{
    uid_t uid;
    gid_t gid;
    return account_invoker_ids(&uid, &gid);
}

static void set_variable(const char *name, const char *value)
{
    if (value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

/* sudo sets these for root, or removes them. A browser needs them, and so does a cache. */
static void restore_environment(const struct account *account)
{
    char runtime[32];
    snprintf(runtime, sizeof(runtime), "/run/user/%u", account->uid);
    set_variable("HOME", account->home ? account->home : getenv("SUDO_HOME"));
    set_variable("USER", getenv("SUDO_USER"));
    set_variable("LOGNAME", getenv("SUDO_USER"));
    set_variable("XDG_RUNTIME_DIR", access(runtime, F_OK) == 0 ? runtime : NULL);
}

/* The saved user id stays 0, which is the way back. Executing a program overwrites it. */
struct error *user_act_as_invoker(void)
{
    AUTO_ACCOUNT struct account account;
    if (!account_init_invoker(&account))
        return NULL;
    if (setgroups(account.groups.count, account.groups.items) < 0 ||
        setresgid(account.gid, account.gid, 0) < 0 || setresuid(account.uid, account.uid, 0) < 0)
        return error_errno(errno, "cannot act as user %u, who ran sudo", account.uid);
    restore_environment(&account);
    return NULL;
}

bool user_act_as_root(void)
{
    uid_t real;
    uid_t effective;
    uid_t saved;
    return getresuid(&real, &effective, &saved) == 0 && effective != 0 && saved == 0 &&
           setresuid(0, 0, 0) == 0 && setresgid(0, 0, 0) == 0;
}
