/* An elevated program still runs as its user, so there is nobody else to act as. */
#include "formats/base/user.h"

bool user_is_behind_sudo(void)
{
    return false;
}

bool user_invoker_can_run(const char *program)
{
    (void)program;
    return false;
}

bool user_invoker_can_write_beside(const char *path)
{
    (void)path;
    return false;
}

struct error *user_act_as_invoker(void)
{
    return NULL;
}

bool user_act_as_root(void)
{
    return false;
}

void user_stay_invoker(void)
{
}
