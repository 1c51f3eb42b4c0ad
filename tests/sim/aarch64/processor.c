/*
 * After do_signal in Linux's arm64. Before any stop, it forgets the call, and sends one that
 * restarts back to its instruction. The result of any other has taken the first argument's place.
 */
#include "tests/sim/processor.h"

#include <errno.h>
#include <sys/syscall.h>

#include "tests/sim/program.h"
#include "tests/sim/signals.h"

#define ROBUST_LIST_OFFSET 224U /* In glibc's struct pthread. */

const unsigned processor_call_size = 4;
const bool processor_loses_argument = true;

unsigned long long *processor_register(struct user_regs_struct *registers, unsigned role)
{
    unsigned long long *const by_role[] = {&registers->pc, &registers->sp, &registers->regs[8],
                                           &registers->regs[0]};
    return role < ROLE_ARGUMENT ? by_role[role] : &registers->regs[role - ROLE_ARGUMENT];
}

void processor_begin_thread(struct task *task)
{
    task->registers = (struct user_regs_struct){0};
    task->hidden = (struct hidden_registers){.call_number = -1};
    uint64_t head = task->stack_address + STACK_TOP_OFFSET + ROBUST_LIST_OFFSET;
    const uint64_t robust_list[] = {head, head, (uint64_t)-32};
    memcpy(task->stack + (head - task->stack_address) - sizeof(head), robust_list,
           sizeof(robust_list));
}

void processor_read_code(uint64_t address, uint8_t *into, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint64_t byte = (address + i) % CODE_PER_STEP - CALL_OFFSET;
        into[i] = byte < processor_call_size ? (uint8_t)(AARCH64_SVC >> 8 * byte) : 0;
    }
}

int64_t processor_call_number(const struct task *task)
{
    return task->hidden.call_number;
}

uint64_t processor_first_argument(const struct task *task)
{
    return task->hidden.first_argument;
}

void processor_leave_user_code(struct task *task)
{
    task->hidden.call_number = -1;
}

void processor_enter_call(struct task *task)
{
    task->hidden =
        (struct hidden_registers){(int64_t)task->registers.regs[8], task->registers.regs[0], 0};
    task->registers.pc += processor_call_size;
}

void processor_before_signals(struct task *task)
{
    struct hidden_registers *hidden = &task->hidden;
    if (hidden->call_number < 0)
        return;
    hidden->call_number = -1;
    hidden->restart_code = restart_code_of((int64_t)task->registers.regs[0]);
    if (hidden->restart_code) {
        task->registers.regs[0] = hidden->first_argument;
        task->registers.pc -= processor_call_size;
    }
}

static int take_restart_code(struct task *task)
{
    int code = task->registers.pc % CODE_PER_STEP == CALL_OFFSET ? task->hidden.restart_code : 0;
    task->hidden.restart_code = 0;
    return code;
}

void processor_run_handler(struct task *task)
{
    int code = take_restart_code(task);
    if (code && code != RESTART_ALWAYS) {
        task->registers.regs[0] = (uint64_t)-EINTR;
        task->registers.pc += processor_call_size;
    }
}

void processor_after_signals(struct task *task)
{
    if (take_restart_code(task) == RESTART_THROUGH_BLOCK)
        task->registers.regs[8] = SYS_restart_syscall;
}
