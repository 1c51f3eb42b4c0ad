/* What processor.c assumes of interrupted calls, tried on Linux. */
#include "tests/sim/facts.h"

static uint32_t instruction_at(const struct puppet *puppet, uint64_t address)
{
    uint32_t instruction = 0;
    kernel_read_memory(puppet->pid, &(struct os_read){address, &instruction, sizeof(instruction)},
                       1);
    return instruction;
}

FACT(a_nap_is_sent_back_before_the_stop_and_resumes_through_restart_syscall)
{
    struct user_regs_struct registers = stop_in_call(puppet, nap, SYS_clock_nanosleep);
    assert_int_equal(instruction_at(puppet, registers.pc), AARCH64_SVC);
    assert_int_equal(registers.regs[8], SYS_clock_nanosleep);
    assert_true(kernel_detach(puppet->pid, 0));
    await_call(puppet->pid, SYS_restart_syscall);
}

FACT(a_read_that_was_sent_back_still_fails_if_a_handler_runs)
{
    assert_int_equal(stop_in_call(puppet, read_pipe, SYS_read).regs[0], puppet->pipe[0]);
    kill((pid_t)puppet->pid, HANDLED_SIGNAL);
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, -EINTR);
}

FACT(a_write_is_cut_short_and_loses_its_descriptor)
{
    struct user_regs_struct registers = stop_in_call(puppet, overfill_pipe, SYS_write);
    assert_int_equal(registers.regs[0], getpagesize());
    assert_int_equal(registers.regs[8], SYS_write);
    assert_int_equal(instruction_at(puppet, registers.pc - 4), AARCH64_SVC);
    assert_true(starts_with(puppet->pid, "syscall", "-1 "));
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, getpagesize());
}

FACT(a_poll_fails_and_cannot_be_told_to_restart)
{
    struct user_regs_struct registers = stop_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    assert_int_equal(registers.regs[0], -EINTR);
    registers.regs[0] = (uint64_t)RESTART_WITHOUT_HANDLER;
    assert_true(kernel_set_registers(puppet->pid, &registers));
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, RESTART_WITHOUT_HANDLER);
}

int main(void)
{
    const struct CMUnitTest facts[] = {
        TRY(a_nap_is_sent_back_before_the_stop_and_resumes_through_restart_syscall),
        TRY(a_read_that_was_sent_back_still_fails_if_a_handler_runs),
        TRY(a_write_is_cut_short_and_loses_its_descriptor),
        TRY(a_poll_fails_and_cannot_be_told_to_restart),
    };
    return cmocka_run_group_tests(facts, NULL, NULL);
}
