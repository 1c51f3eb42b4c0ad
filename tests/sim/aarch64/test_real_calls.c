/* What processor.c assumes of interrupted calls, tried on Linux. */
#include "recorder/linux/aarch64/kernel.h"
#include "recorder/linux/landing.h"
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

FACT(a_write_loses_its_descriptor_but_the_kernel_has_a_copy)
{
    struct user_regs_struct registers = stop_in_call(puppet, overfill_pipe, SYS_write);
    assert_int_equal(registers.regs[0], getpagesize());
    assert_int_equal(instruction_at(puppet, registers.pc - 4), AARCH64_SVC);
    assert_true(starts_with(puppet->pid, "syscall", "-1 "));
    struct landing landing = landing_find(puppet->pid, &registers);
    assert_int_equal(landing.call.number, SYS_write);
    assert_int_equal(landing.call.arguments[0], puppet->pipe[1]);
    assert_true(kernel_detach(puppet->pid, 0));
    expect_result(puppet, getpagesize());
}

FACT(a_poll_fails_unless_it_is_sent_back)
{
    struct user_regs_struct registers = stop_in_call(puppet, poll_pipe, SYS_epoll_pwait);
    struct landing landing = landing_find(puppet->pid, &registers);
    assert_int_equal(landing.result, -EINTR);
    landing_restart(puppet->pid, &registers, &landing.call);
    assert_true(kernel_detach(puppet->pid, 0));
    await_call(puppet->pid, SYS_epoll_pwait);
    assert_int_equal(write(puppet->pipe[1], "", 1), 1);
    expect_result(puppet, 1);
}

FACT(a_stop_on_the_way_out_of_a_handler_is_not_taken_for_one_in_the_call)
{
    puppet_start(puppet, poll_pipe, NULL);
    os_pid pid = puppet->pid;
    await_call(pid, SYS_epoll_pwait);
    assert_true(kernel_seize(pid, false));
    kill((pid_t)pid, HANDLED_SIGNAL);
    expect_report(pid, KERNEL_SIGNAL, HANDLED_SIGNAL);
    assert_true(kernel_resume(pid, HANDLED_SIGNAL));
    expect_report(pid, KERNEL_SYSTEM_CALL, 0);
    assert_int_equal(registers_of(pid).regs[8], SYS_rt_sigreturn);
    assert_true(kernel_resume(pid, 0));
    expect_report(pid, KERNEL_SYSTEM_CALL, 0);
    assert_true(kernel_interrupt(pid));
    assert_true(kernel_resume(pid, 0));
    expect_report(pid, KERNEL_INTERRUPTED, 0);

    struct user_regs_struct registers = registers_of(pid);
    assert_int_equal(registers.regs[8], SYS_epoll_pwait);
    assert_int_equal(registers.regs[0], -EINTR);
    struct landing landing = landing_find(pid, &registers);
    assert_true(landing.is_unsure);
    assert_int_equal(landing.call.number, -1);
}

int main(void)
{
    const struct CMUnitTest facts[] = {
        TRY(a_nap_is_sent_back_before_the_stop_and_resumes_through_restart_syscall),
        TRY(a_read_that_was_sent_back_still_fails_if_a_handler_runs),
        TRY(a_write_loses_its_descriptor_but_the_kernel_has_a_copy),
        TRY(a_poll_fails_unless_it_is_sent_back),
        TRY(a_stop_on_the_way_out_of_a_handler_is_not_taken_for_one_in_the_call),
    };
    return cmocka_run_group_tests(facts, NULL, NULL);
}
