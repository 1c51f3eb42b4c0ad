/* The part of linux/kernel.h that is aarch64's own. */
#include "recorder/linux/kernel.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* The registers of a 32-bit program have another size, and are refused. */
static bool transfer(int request, os_tid tid, uintptr_t set, const void *data, size_t size)
{
    struct iovec range = {(void *)data, size};
    return ptrace(request, (pid_t)tid, (void *)set, &range) == 0 && range.iov_len == size;
}

bool kernel_get_registers(os_tid tid, struct user_regs_struct *registers_ret)
{
    return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers_ret, sizeof(*registers_ret));
}

bool kernel_set_registers(os_tid tid, const struct user_regs_struct *registers)
{
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, registers, sizeof(*registers));
}
