#include "recorder/linux/landing.h"

#include "recorder/linux/kernel.h"

const bool landing_restart_yields_to_handlers = true;
const char *const os_stop_risk = NULL;

struct landing landing_find(os_tid tid, const struct user_regs_struct *registers)
{
    (void)tid;
    return (struct landing){convention_call(registers), convention_result(registers), false};
}

void landing_restart(os_tid tid, const struct user_regs_struct *registers,
                     const struct system_call *call)
{
    (void)call;
    struct user_regs_struct changed = *registers;
    convention_set_result(&changed, -KERNEL_ERESTARTNOHAND);
    kernel_set_registers(tid, &changed);
}
