#include "recorder/linux/landing.h"

const char *const os_stop_risk = NULL;

struct landing landing_find(os_tid tid, const struct user_regs_struct *registers)
{
    (void)tid;
    return (struct landing){convention_call(registers), convention_result(registers), false};
}
