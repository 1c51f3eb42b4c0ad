#include "formats/base/user.h"

#include <errno.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/folder.h"
#include "formats/base/posix/account.h"
#include "formats/base/posix/retry.h"

bool user_is_behind_sudo(void)
{
    uid_t uid;
    gid_t gid;
    return account_invoker_ids(&uid, &gid);
}

/* The saved user id stays 0, which is the way back. Executing a program overwrites it. */
static bool switch_to(const struct account *account)
{
    return setgroups(account->groups.count, account->groups.items) == 0 &&
           setresgid(account->gid, account->gid, 0) == 0 &&
           setresuid(account->uid, account->uid, 0) == 0;
}

/* Asks in a child, which leaves this process's identity alone. */
static bool invoker_passes(bool (*test)(const char *path), const char *path)
{
    AUTO_ACCOUNT struct account account;
    if (!account_init_invoker(&account))
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(!(switch_to(&account) && test(path)));
    int status;
    return child > 0 && RETRY_IF_INTERRUPTED(waitpid(child, &status, 0)) == child && status == 0;
}

static bool can_run(const char *program)
{
    return access(program, X_OK) == 0;
}

bool user_invoker_can_run(const char *program)
{
    return invoker_passes(can_run, program);
}

bool user_invoker_can_write_beside(const char *path)
{
    return invoker_passes(folder_of_is_writable, path);
}

struct error *user_act_as_invoker(void)
{
    AUTO_ACCOUNT struct account account;
    if (!account_init_invoker(&account))
        return NULL;
    if (!switch_to(&account))
        return error_errno(errno, "cannot act as user %u, who ran sudo", account.uid);
    account_set_environment(&account);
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

void user_stay_invoker(void)
{
    AUTO_ACCOUNT struct account account;
    if (account_init_invoker(&account) && switch_to(&account) &&
        setresgid(account.gid, account.gid, account.gid) == 0)
        (void)!setresuid(account.uid, account.uid, account.uid);
}
