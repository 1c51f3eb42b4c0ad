/*
 * Users' accounts. They are read from /etc/passwd and /etc/group, since a static program cannot ask
 * a directory service. A user who is not listed there has no name, home or further groups.
 */
#pragma once

#include <sys/types.h>

#include "formats/base/vector.h"

#define NO_GROUP ((gid_t)-1)

struct account {
    uid_t uid;
    gid_t gid;  /* Or NO_GROUP. */
    char *name; /* Owned, as is `home`. Null if unknown. */
    char *home;
    VECTOR(gid_t) groups; /* Beside `gid`. */
};

void account_init(struct account *account, uid_t uid);
void account_deinit(struct account *account);
#define AUTO_ACCOUNT CLEANUP(account_deinit)

/* The ids of whoever ran sudo. False unless this process is root, and that was someone else. */
bool account_invoker_ids(uid_t *uid_ret, gid_t *gid_ret);

/* Likewise, the whole account. It needs account_deinit in either case. */
bool account_init_invoker(struct account *account);

/* For the invoking user's account: sets HOME and the like, which sudo set for root or removed. */
void account_set_environment(const struct account *account);

/* Makes the invoking user, if there is one, the owner of a file that was just created. */
void account_give_to_invoker(int fd);

/* Whether the mode of the open file allows the account all of `access`, which is as W_OK | X_OK. */
bool account_may(const struct account *account, int fd, unsigned access);
