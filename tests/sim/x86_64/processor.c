/* After arch_do_signal_or_restart in Linux, which restarts a call only once all stops are over. */
#include "tests/sim/processor.h"

#include <errno.h>
#include <sys/syscall.h>

#include "tests/sim/program.h"
#include "tests/sim/signals.h"

#define CODE_SEGMENT 0x33

const unsigned processor_call_size = 2;
const bool processor_loses_argument = false;

unsigned long long *processor_register(struct user_regs_struct *registers, unsigned role)
{
    struct user_regs_struct *r = registers;
    unsigned long long *const by_role[] = {&r->rip, &r->rsp, &r->rax, &r->rax, &r->rdi,
                                           &r->rsi, &r->rdx, &r->r10, &r->r8,  &r->r9};
    return by_role[role];
}

void processor_begin_thread(struct task *task)
{
    uint64_t top = task->stack_address + STACK_TOP_OFFSET;
    task->registers =
        (struct user_regs_struct){.orig_rax = UINT64_MAX, .cs = CODE_SEGMENT, .fs_base = top};
    const uint64_t control_block[] = {top, 0, top};
    memcpy(task->stack + STACK_TOP_OFFSET, control_block, sizeof(control_block));
}

void processor_read_code(uint64_t address, uint8_t *into, size_t size)
{
    (void)address;
    memset(into, 0, size);
}

int64_t processor_call_number(const struct task *task)
{
    return (int64_t)task->registers.orig_rax;
}

uint64_t processor_first_argument(const struct task *task)
{
    return task->registers.rdi;
}

void processor_leave_user_code(struct task *task)
{
    task->registers.orig_rax = UINT64_MAX;
}

void processor_enter_call(struct task *task)
{
    struct user_regs_struct *registers = &task->registers;
    registers->orig_rax = registers->rax;
    registers->rax = (uint64_t)-ENOSYS;
    registers->rcx = registers->rip += processor_call_size;
}

static int restart_code(const struct task *task)
{
    return processor_call_number(task) >= 0 ? restart_code_of((int64_t)task->registers.rax) : 0;
}

static void restart_call(struct task *task)
{
    struct user_regs_struct *registers = &task->registers;
    bool uses_block = restart_code(task) == RESTART_THROUGH_BLOCK;
    registers->rax = uses_block ? SYS_restart_syscall : registers->orig_rax;
    registers->rip -= processor_call_size;
}

void processor_before_signals(struct task *task)
{
    (void)task;
}

void processor_run_handler(struct task *task)
{
    if (restart_code(task) == RESTART_ALWAYS)
        restart_call(task);
    else if (restart_code(task))
        task->registers.rax = (uint64_t)-EINTR;
    task->registers.orig_rax = UINT64_MAX;
}

void processor_after_signals(struct task *task)
{
    if (restart_code(task))
        restart_call(task);
}
