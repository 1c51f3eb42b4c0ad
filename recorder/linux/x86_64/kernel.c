/* The part of linux/kernel.h that is x86-64's own. */
#include "recorder/linux/kernel.h"

#include <sys/ptrace.h>

bool kernel_get_registers(os_tid tid, struct user_regs_struct *registers_ret)
{
    return ptrace(PTRACE_GETREGS, (pid_t)tid, NULL, registers_ret) == 0;
}

bool kernel_set_registers(os_tid tid, const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, (pid_t)tid, NULL, registers) == 0;
}
