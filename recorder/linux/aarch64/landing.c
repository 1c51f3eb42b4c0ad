/*
 * By the time of a stop, Linux has forgotten that the thread was in a call, and the result has
 * taken the place of the first argument. The kernel still has a copy of that argument, and shows it
 * in /proc/TID/syscall if a tracer tells it that the thread is in a call.
 *
 * That copy belongs to the thread's last call. It is not the one in the registers if the last was
 * rt_sigreturn, which has put back those of a call that a handler interrupted. The signal frame
 * then still lies below the stack pointer, and nothing is repaired. A frame on an alternate signal
 * stack cannot be found, which is why stops are made only when the user asks for them.
 */
#include "recorder/linux/landing.h"

#include <errno.h>

#include "recorder/linux/aarch64/kernel.h"
#include "recorder/linux/procfs.h"

/* A frame with the largest matrix registers. One without them has under 5 KiB. */
#define LARGEST_SIGNAL_FRAME (80U << 10)

/* x0 to x30, sp and pc, which a signal frame saves in this order. */
#define SAVED_SIZE offsetof(struct user_regs_struct, pstate)

const bool landing_restart_yields_to_handlers = false;
const char *const os_stop_risk =
    "can, on Arm, spoil a system call that a signal handler has just interrupted";

static size_t read_memory(os_tid tid, uint64_t address, void *into, size_t size)
{
    ssize_t done = kernel_read_memory(tid, &(struct os_read){address, into, size}, 1);
    return (size_t)MAX_OF(done, 0);
}

static bool may_have_left_handler(os_tid tid, const struct user_regs_struct *registers)
{
    /* The reads overlap, since a frame may lie across two pages. */
    uint8_t copy[ARCH_PAGE_SIZE + SAVED_SIZE];
    uint64_t top = registers->sp & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
    for (uint64_t depth = 0; depth <= LARGEST_SIGNAL_FRAME; depth += ARCH_PAGE_SIZE) {
        size_t size = read_memory(tid, top - depth, copy, sizeof(copy));
        if (!size)
            return depth == 0 || errno != EFAULT;
        if (memmem(copy, size, registers, SAVED_SIZE))
            return true;
    }
    return false;
}

static bool recover_first_argument(os_tid tid, struct system_call *call)
{
    if (!kernel_set_call_number(tid, (int)call->number))
        return false;
    AUTO_FREE char *text = procfs_read(tid, "syscall");
    kernel_set_call_number(tid, -1);
    char *rest = text;
    if (!text || strtol(text, &rest, 10) != call->number || rest == text)
        return false;
    call->arguments[0] = strtoull(rest, NULL, 16);
    return true;
}

/* As far as can be told without the first argument. */
static bool may_be_cut_short(const struct landing *landing)
{
    const struct call_rule *rule = system_call_rule(&landing->call);
    if (landing->result < 0)
        return landing->result == -EINTR && rule->interruption != IS_FINAL;
    if (!system_call_wants_all(&landing->call))
        return false;
    return rule->work != WORK_BUFFER ||
           (uint64_t)landing->result < landing->call.arguments[rule->work_argument + 1];
}

struct landing landing_find(os_tid tid, const struct user_regs_struct *registers)
{
    struct landing landing = {convention_call(registers), convention_result(registers), false};
    uint32_t around_pc[2] = {0};
    read_memory(tid, registers->pc - sizeof(*around_pc), around_pc, sizeof(around_pc));
    if (around_pc[1] == AARCH64_SVC) {
        /* The kernel has sent it back already, or it has yet to make the call. */
        landing.result = -KERNEL_ERESTARTSYS;
    } else if (around_pc[0] != AARCH64_SVC) {
        landing.call.number = -1;
    } else if (!may_be_cut_short(&landing)) {
        landing.call.arguments[0] = UINT64_MAX;
    } else if (may_have_left_handler(tid, registers) ||
               !recover_first_argument(tid, &landing.call)) {
        landing.call.number = -1;
        landing.is_unsure = true;
    }
    return landing;
}

/* A signal that comes from now on is handled as if it had come just before the call. */
void landing_restart(os_tid tid, const struct user_regs_struct *registers,
                     const struct system_call *call)
{
    struct user_regs_struct changed = *registers;
    convention_call_again(&changed, call);
    kernel_restore_signal_mask(tid);
    kernel_set_registers(tid, &changed);
}
