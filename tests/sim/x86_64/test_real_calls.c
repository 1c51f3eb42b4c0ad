/* What processor.c assumes of interrupted calls, tried on Linux. */
#include "tests/sim/facts.h"

FACT(a_runner_is_in_no_call)
{
    puppet_start(puppet, compute, NULL);
    AWAIT(puppet->progress);
    assert_int_equal(stop(puppet->pid).orig_rax, UINT64_MAX);
}

static struct user_regs_struct land_in_call(struct puppet *puppet, puppet_body *body, int number)
{
    struct user_regs_struct registers = stop_in_call(puppet, body, number);
    assert_int_equal(registers.orig_rax, number);
    assert_int_equal(registers.rcx, registers.rip);
    return registers;
}

FACT(a_nap_resumes_through_restart_syscall)
{
    assert_int_equal(land_in_call(puppet, nap, SYS_clock_nanosleep).rax, RESTART_THROUGH_BLOCK);
    assert_true(kernel_detach(puppet->pid, 0));
    await_call(puppet->pid, SYS_restart_syscall);
}

FACT(a_read_restarts_by_itself)
{
    assert_int_equal(land_in_call(puppet, read_pipe, SYS_read).rax, RESTART_UNLESS_HANDLED);
    assert_true(kernel_detach(puppet->pid, 0));
    await_call(puppet->pid, SYS_read);
    assert_int_equal(puppet->result, NO_RESULT);
}

FACT(a_write_is_cut_short)
{
    assert_int_equal(land_in_call(puppet, overfill_pipe, SYS_write).rax, getpagesize());
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, getpagesize());
}

FACT(a_poll_fails_unless_it_is_told_to_restart_and_no_handler_runs)
{
    struct user_regs_struct registers = land_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    assert_int_equal(registers.rax, -EINTR);
    registers.rax = (uint64_t)RESTART_WITHOUT_HANDLER;
    assert_true(kernel_set_registers(puppet->pid, &registers));
    assert_true(kernel_detach(puppet->pid, 0));
    await_call(puppet->pid, SYS_epoll_pwait);

    stop(puppet->pid);
    assert_true(kernel_set_registers(puppet->pid, &registers));
    kill((pid_t)puppet->pid, HANDLED_SIGNAL);
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, -EINTR);
}

static void reenter_call(os_tid tid, struct user_regs_struct registers)
{
    registers.rax = registers.orig_rax;
    registers.orig_rax = UINT64_MAX;
    registers.rip -= 2;
    assert_true(kernel_set_registers(tid, &registers));
    assert_true(kernel_resume(tid, 0));
    expect_report(tid, KERNEL_SYSTEM_CALL, 0);
    assert_int_equal(registers_of(tid).rax, -ENOSYS);
}

FACT(a_call_that_is_entered_again_stops_at_both_ends_and_returns_what_it_is_given)
{
    struct user_regs_struct registers = land_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    reenter_call(puppet->pid, registers);
    assert_true(kernel_resume(puppet->pid, 0));
    await_call(puppet->pid, SYS_epoll_pwait);
    assert_int_equal(write(puppet->pipe[1], "", 1), 1);
    expect_report(puppet->pid, KERNEL_SYSTEM_CALL, 0);
    assert_int_equal(registers_of(puppet->pid).rax, 1);
    registers.rax = 42;
    assert_true(kernel_set_registers(puppet->pid, &registers));
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, 42);
}

FACT(a_call_is_skipped_if_its_number_is_taken_away_at_the_entry)
{
    struct user_regs_struct registers = land_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    reenter_call(puppet->pid, registers);
    registers.orig_rax = UINT64_MAX;
    registers.rax = 42;
    assert_true(kernel_set_registers(puppet->pid, &registers));
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, 42);
}

FACT(a_detach_at_the_entry_interrupts_the_call)
{
    struct user_regs_struct registers = land_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    reenter_call(puppet->pid, registers);
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, -EINTR);
}

int main(void)
{
    const struct CMUnitTest facts[] = {
        TRY(a_runner_is_in_no_call),
        TRY(a_nap_resumes_through_restart_syscall),
        TRY(a_read_restarts_by_itself),
        TRY(a_write_is_cut_short),
        TRY(a_poll_fails_unless_it_is_told_to_restart_and_no_handler_runs),
        TRY(a_call_that_is_entered_again_stops_at_both_ends_and_returns_what_it_is_given),
        TRY(a_call_is_skipped_if_its_number_is_taken_away_at_the_entry),
        TRY(a_detach_at_the_entry_interrupts_the_call),
    };
    return cmocka_run_group_tests(facts, NULL, NULL);
}
