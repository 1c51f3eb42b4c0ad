#include "tests/sim/facts.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <time.h>

#define HOUR_S 3600

long compute(struct puppet *puppet)
{
    puppet_await_go(puppet);
    return 0;
}

long nap(struct puppet *puppet)
{
    (void)puppet;
    return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){HOUR_S, 0}, NULL);
}

long poll_pipe(struct puppet *puppet)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(epoll, EPOLL_CTL_ADD, puppet->pipe[0], &event);
    return syscall(SYS_epoll_pwait, epoll, &event, 1, HOUR_S * 1000, NULL, 0);
}

long read_pipe(struct puppet *puppet)
{
    return syscall(SYS_read, puppet->pipe[0], &(char){0}, 1);
}

long overfill_pipe(struct puppet *puppet)
{
    static char data[1 << 20];
    fcntl(puppet->pipe[1], F_SETPIPE_SZ, getpagesize());
    return syscall(SYS_write, puppet->pipe[1], data, sizeof(data));
}

bool starts_with(os_tid tid, const char *file, const char *start)
{
    AUTO_FREE char *text = procfs_read(tid, file);
    return text && strncmp(text, start, strlen(start)) == 0;
}

uint64_t stat_field(os_tid tid, int field)
{
    AUTO_FREE char *text = procfs_read(tid, "stat");
    return text ? procfs_stat_field(text, field) : 0;
}

void await_state(os_tid tid, char state)
{
    AWAIT(stat_field(tid, STAT_STATE) == (uint64_t)state);
}

void await_call(os_tid tid, int number)
{
    char start[16];
    snprintf(start, sizeof(start), "%d ", number);
    AWAIT(starts_with(tid, "syscall", start) && stat_field(tid, STAT_STATE) == 'S');
}

void expect_report(os_tid tid, enum kernel_event event, int value)
{
    struct kernel_report report = puppet_await_report();
    assert_int_equal(report.tid, tid);
    assert_int_equal(report.event, event);
    assert_int_equal(report.value, value);
}

struct user_regs_struct registers_of(os_tid tid)
{
    struct user_regs_struct registers;
    assert_true(kernel_get_registers(tid, &registers));
    return registers;
}

struct user_regs_struct stop(os_tid tid)
{
    assert_true(kernel_seize(tid, false));
    assert_true(kernel_interrupt(tid));
    expect_report(tid, KERNEL_INTERRUPTED, 0);
    return registers_of(tid);
}

struct user_regs_struct stop_in_call(struct puppet *puppet, puppet_body *body, int number)
{
    puppet_start(puppet, body, NULL);
    await_call(puppet->pid, number);
    return stop(puppet->pid);
}

void expect_result(struct puppet *puppet, long result)
{
    AWAIT(puppet->result != NO_RESULT);
    assert_int_equal(puppet->result, result);
}
