/*
 * By the time of a stop, Linux has forgotten that the thread was in a call, so only the code tells.
 * A call that restarts by itself has been sent back to its instruction, and is unharmed. The result
 * of any other has taken the place of the first argument.
 *
 * The kernel has a copy of that argument, but shows it only once a tracer has set the call's number
 * again, and since its commit e057b9477232 that overwrites the copy.
 */
#include "recorder/linux/landing.h"

#include "recorder/linux/kernel.h"

const char *const os_stop_risk =
    "on Arm can make a system call fail with EINTR, or cut a write short";

struct landing landing_find(os_tid tid, const struct user_regs_struct *registers)
{
    struct landing landing = {convention_call(registers), convention_result(registers), false};
    uint32_t around_pc[2] = {0};
    kernel_read_memory(
        tid, &(struct os_read){registers->pc - sizeof(*around_pc), around_pc, sizeof(around_pc)},
        1);
    if (around_pc[1] == AARCH64_SVC)
        landing.result = -KERNEL_ERESTARTSYS; /* Or it has yet to make the call. */
    else if (around_pc[0] == AARCH64_SVC)
        landing.has_lost_argument = true;
    else
        landing.call.number = -1;
    return landing;
}
