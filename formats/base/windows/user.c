/* An elevated program still runs as its user, so there is nobody else to act as. */
#include "formats/base/user.h"

bool user_is_behind_sudo(void)
{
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
