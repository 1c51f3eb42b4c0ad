/*
 * A thread is traced only for the moment of a sample, so that its signals, debuggers and
 * set-user-id programs work as ever.
 *
 * A stop looks like a signal to a system call. Most calls then restart by themselves; some fail
 * with EINTR, and are told to restart; and a transfer that has begun returns a short count. For
 * that, the thread is sent back into the kernel for the remainder, and is given the sum as its
 * result. The sampler goes on with other threads meanwhile. A signal that the program would notice
 * ends the remainder, as it would have ended the whole call.
 */
#include "recorder/linux/tracee.h"

#include <errno.h>
#include <signal.h>

#include "recorder/linux/procfs.h"

#define SYSTEM_CALL_INSTRUCTION_SIZE 2
#define CODE_SEGMENT_64_BIT 0x33
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

static struct system_call call_of(const struct user_regs_struct *registers)
{
    return (struct system_call){
        registers->cs == CODE_SEGMENT_64_BIT ? (long)registers->orig_rax : -1,
        {registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8,
         registers->r9},
    };
}

void tracee_get_registers(const struct tracee *tracee, struct registers *registers_ret)
{
    const struct user_regs_struct *r = &tracee->registers;
    *registers_ret = (struct registers){
        .values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                   r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip},
        .known = REGISTERS_ALL,
    };
}

/* On the way into a signal handler the call's number lingers, but the registers are the handler's.
 */
static bool is_leaving_call(const struct user_regs_struct *registers)
{
    /* The syscall instruction leaves its return address in rcx. */
    return call_of(registers).number >= 0 && registers->rcx == registers->rip;
}

bool tracee_is_in_call(const struct tracee *tracee)
{
    return is_leaving_call(&tracee->registers);
}

bool tracee_is_waiting(const struct tracee *tracee)
{
    struct system_call call = call_of(&tracee->registers);
    int64_t result = (int64_t)tracee->registers.rax;
    if (!is_leaving_call(&tracee->registers))
        return false;
    /* fork gives up like this if a signal came at any time in its work. */
    return system_call_waits(&call) ||
           (system_call_was_interrupted(result) && result != -KERNEL_ERESTARTNOINTR);
}

struct signal_state {
    uint64_t pending; /* And not blocked. */
    uint64_t ignored;
};

static struct signal_state read_signal_state(os_tid tid)
{
    const uint64_t ignored_by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    AUTO_FREE char *status = procfs_read(tid, "status");
    if (!status)
        return (struct signal_state){0};
    uint64_t pending = procfs_number(status, "SigPnd", 16) | procfs_number(status, "ShdPnd", 16);
    return (struct signal_state){
        .pending = pending & ~procfs_number(status, "SigBlk", 16),
        .ignored = procfs_number(status, "SigIgn", 16) |
                   (ignored_by_default & ~procfs_number(status, "SigCgt", 16)),
    };
}

/* An untraced thread would never have been woken by it. */
static bool is_ignored(os_tid tid, int signal)
{
    return read_signal_state(tid).ignored & SIGNAL_BIT(signal);
}

static void detach(struct tracee *tracee, int signal)
{
    /* One that has been killed cannot be let go. An exec waits until we have reaped it. */
    bool is_free = kernel_detach(tracee->tid, signal);
    remainder_deinit(&tracee->remainder);
    tracee->phase = is_free ? TRACEE_FREE : TRACEE_STOPPING;
}

static void finish_remainder(struct tracee *tracee, int signal)
{
    tracee->registers.rax = (uint64_t)tracee->remainder.result;
    kernel_set_registers(tracee->tid, &tracee->registers);
    detach(tracee, signal);
}

static void run_to_next_stop(struct tracee *tracee, enum tracee_phase phase)
{
    kernel_resume(tracee->tid, 0);
    tracee->phase = phase;
}

static void continue_remainder(struct tracee *tracee)
{
    struct system_call call;
    if (!remainder_next_call(&tracee->remainder, &call)) {
        finish_remainder(tracee, 0);
        return;
    }
    struct user_regs_struct registers = tracee->registers;
    registers.rip -= SYSTEM_CALL_INSTRUCTION_SIZE;
    registers.orig_rax = UINT64_MAX; /* Or the kernel might restart the old call on top. */
    registers.rax = (uint64_t)call.number;
    registers.rdi = call.arguments[0];
    registers.rsi = call.arguments[1];
    registers.rdx = call.arguments[2];
    registers.r10 = call.arguments[3];
    registers.r8 = call.arguments[4];
    registers.r9 = call.arguments[5];
    kernel_set_registers(tracee->tid, &registers);
    run_to_next_stop(tracee, TRACEE_ENTERING_REMAINDER);
}

static void take_remainder_result(struct tracee *tracee)
{
    struct user_regs_struct registers = {0};
    (void)!kernel_get_registers(tracee->tid, &registers);
    int64_t result = (int64_t)registers.rax;
    bool goes_on = remainder_advance(&tracee->remainder, result);
    if (!goes_on && (result > 0 || system_call_was_interrupted(result))) {
        /* With no signal at all, a short count comes from a time-out or the other end. */
        struct signal_state signals = read_signal_state(tracee->tid);
        goes_on = signals.pending ? !(signals.pending & ~signals.ignored) : result < 0;
    }
    if (goes_on)
        continue_remainder(tracee);
    else
        finish_remainder(tracee, 0);
}

void tracee_handle_stop(struct tracee *tracee, const struct kernel_report *report)
{
    bool is_event = report->event == KERNEL_INTERRUPTED || report->event == KERNEL_GROUP_STOP;
    int signal = report->value;
    if (tracee->phase == TRACEE_STOPPING) {
        tracee->signal = is_event ? 0 : signal;
        tracee->phase = TRACEE_HELD;
        if (!kernel_get_registers(tracee->tid, &tracee->registers))
            detach(tracee, tracee->signal);
    } else if (report->event == KERNEL_SYSTEM_CALL && tracee->phase == TRACEE_ENTERING_REMAINDER) {
        run_to_next_stop(tracee, TRACEE_IN_REMAINDER);
    } else if (report->event == KERNEL_SYSTEM_CALL) {
        take_remainder_result(tracee);
    } else if (is_event ? report->event == KERNEL_INTERRUPTED : is_ignored(tracee->tid, signal)) {
        run_to_next_stop(tracee, tracee->phase);
    } else {
        finish_remainder(tracee, is_event ? 0 : signal);
    }
}

void tracee_release(struct tracee *tracee)
{
    struct system_call call = call_of(&tracee->registers);
    int64_t result = is_leaving_call(&tracee->registers) ? (int64_t)tracee->registers.rax : 0;
    if (remainder_plan(&tracee->remainder, tracee->tid, &call, result) &&
        (!tracee->signal || is_ignored(tracee->tid, tracee->signal))) {
        continue_remainder(tracee);
        return;
    }
    if (result == -EINTR && system_call_can_restart(&call)) {
        /* This turns back into EINTR if one of the program's own handlers runs. */
        tracee->registers.rax = (uint64_t)-KERNEL_ERESTARTNOHAND;
        kernel_set_registers(tracee->tid, &tracee->registers);
    }
    detach(tracee, tracee->signal);
}
