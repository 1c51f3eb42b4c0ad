/* What the simulated kernel assumes of Linux, tried on Linux through the real kernel.c. */
#include <errno.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "recorder/linux/procfs.h"
#include "tests/sim/facts.h"
#include "tests/sim/proc_files.h"
#include "tests/sim/puppet.h"
#include "tests/sim/signals.h"
#include "tests/unit/unit.h"

/* What the child's threads do */

static long exit_thread(struct puppet *puppet)
{
    puppet_await_go(puppet);
    return syscall(SYS_exit, 0);
}

static long exec_sleep(struct puppet *puppet)
{
    puppet_await_go(puppet);
    return execl("/bin/sleep", "sleep", "3600", NULL);
}

/* What the test sees of them */

static uint64_t status_number(os_tid tid, const char *key, int base)
{
    AUTO_FREE char *text = procfs_read(tid, "status");
    assert_non_null(text);
    return procfs_number(text, key, base);
}

struct counters {
    uint64_t cpu_ns;
    uint64_t queued_ns;
    uint64_t dispatches;
};

static struct counters counters_of(os_tid tid)
{
    AUTO_FREE char *text = procfs_read(tid, "schedstat");
    struct counters counters = {0};
    char *at = text;
    assert_non_null(text);
    counters.cpu_ns = strtoull(at, &at, 10);
    counters.queued_ns = strtoull(at, &at, 10);
    counters.dispatches = strtoull(at, &at, 10);
    return counters;
}

static void expect_no_report(void)
{
    assert_false(kernel_next_report(&(struct kernel_report){0}));
}

#define assert_fails(call, cause) (assert_false(call), assert_int_equal(errno, cause))

/* Looking */

FACT(a_sleeper_is_not_dispatched_by_a_look_a_seize_or_an_ignored_signal)
{
    puppet_start(puppet, poll_pipe, NULL);
    await_call(puppet->pid, SYS_epoll_pwait);
    struct counters before = counters_of(puppet->pid);
    kill((pid_t)puppet->pid, IGNORED_SIGNAL);
    assert_true(kernel_seize(puppet->pid, false));
    await_call(puppet->pid, SYS_epoll_pwait);
    struct counters after = counters_of(puppet->pid);
    assert_memory_equal(&before, &after, sizeof(before));

    assert_int_equal(write(puppet->pipe[1], "", 1), 1);
    expect_result(puppet, 1);
    assert_true(counters_of(puppet->pid).dispatches > before.dispatches);
}

FACT(a_runner_shows_no_call_and_takes_no_request_until_it_stops)
{
    puppet_start(puppet, compute, NULL);
    AWAIT(puppet->progress);
    assert_true(starts_with(puppet->pid, "syscall", "running"));
    assert_fails(kernel_interrupt(puppet->pid), ESRCH);
    assert_true(kernel_seize(puppet->pid, false));
    assert_fails(kernel_seize(puppet->pid, false), EPERM);
    assert_fails(kernel_detach(puppet->pid, 0), ESRCH);
    assert_fails(
        kernel_write_memory(puppet->pid, (uintptr_t)&puppet->result, &(long){0}, sizeof(long)),
        ESRCH);
    assert_true(kernel_interrupt(puppet->pid));
    AWAIT(kernel_sleep(NS_PER_MS, -1, -1));
    expect_report(puppet->pid, KERNEL_INTERRUPTED, 0);
    assert_int_equal(stat_field(puppet->pid, STAT_STATE), 't');
    assert_true(starts_with(puppet->pid, "syscall", "-1 0x"));
    assert_int_equal(status_number(puppet->pid, "TracerPid", 10), getpid());
}

/* Signals */

FACT(a_traced_thread_stops_for_each_signal_and_takes_only_what_is_passed_on)
{
    puppet_start(puppet, read_pipe, NULL);
    os_pid pid = puppet->pid;
    await_call(pid, SYS_read);
    assert_true(kernel_seize(pid, false));
    const int signals[] = {IGNORED_SIGNAL, HANDLED_SIGNAL, HANDLED_SIGNAL};
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        syscall(SYS_tgkill, pid, pid, signals[i]);
        assert_true(i == 0 || status_number(pid, "SigPnd", 16) == SIGNAL_BIT(signals[i]));
        assert_true(i == 0 || kernel_resume(pid, 0));
        expect_report(pid, KERNEL_SIGNAL, signals[i]);
    }
    assert_true(kernel_detach(pid, HANDLED_SIGNAL));
    expect_result(puppet, -EINTR);
    assert_int_equal(puppet->handled, 1);
}

FACT(an_interrupt_in_a_stop_comes_after_a_resume_but_not_after_a_detach)
{
    puppet_start(puppet, compute, NULL);
    AWAIT(puppet->progress);
    stop(puppet->pid);
    assert_true(kernel_interrupt(puppet->pid));
    assert_true(kernel_resume(puppet->pid, 0));
    expect_report(puppet->pid, KERNEL_INTERRUPTED, 0);
    assert_true(kernel_interrupt(puppet->pid));
    assert_true(kernel_detach(puppet->pid, 0));
    puppet->may_go = true;
    expect_result(puppet, 0);
}

FACT(a_stopped_process_stays_stopped_after_a_detach_but_runs_after_a_resume)
{
    puppet_start(puppet, compute, NULL);
    os_pid pid = puppet->pid;
    AWAIT(puppet->progress);
    kill((pid_t)pid, SIGSTOP);
    expect_report(pid, KERNEL_SUSPENDED, SIGSTOP);
    unsigned long progress = puppet->progress;
    assert_true(kernel_seize(pid, false));
    expect_report(pid, KERNEL_GROUP_STOP, 0);
    assert_true(kernel_detach(pid, 0));
    await_state(pid, 'T');
    assert_int_equal(puppet->progress, progress);

    assert_true(kernel_seize(pid, false));
    expect_report(pid, KERNEL_GROUP_STOP, 0);
    assert_true(kernel_resume(pid, 0));
    AWAIT(puppet->progress != progress);
    kill((pid_t)pid, SIGCONT);
    await_state(pid, 't');
    expect_report(pid, KERNEL_INTERRUPTED, 0);
}

static long abort_with_much_memory(struct puppet *puppet)
{
    static volatile char memory[32 << 20];
    for (size_t i = 0; i < sizeof(memory); i += ARCH_PAGE_SIZE)
        memory[i] = 1;
    puppet_await_go(puppet);
    return raise(DUMPING_SIGNAL);
}

/* Says whether the core was dumped whole. */
static bool dump_core(struct puppet *puppet, bool interrupts)
{
    puppet->may_go = false;
    puppet_start(puppet, abort_with_much_memory, NULL);
    assert_true(kernel_seize(puppet->pid, false));
    puppet->may_go = true;
    expect_report(puppet->pid, KERNEL_SIGNAL, DUMPING_SIGNAL);
    assert_false(stat_field(puppet->pid, STAT_FLAGS) & FLAG_SIGNALED);
    assert_true(kernel_resume(puppet->pid, DUMPING_SIGNAL));
    AWAIT(stat_field(puppet->pid, STAT_FLAGS) & FLAG_SIGNALED);
    int status;
    while (waitpid((pid_t)puppet->pid, &status, interrupts ? WNOHANG : 0) == 0)
        kernel_interrupt(puppet->pid);
    char name[32];
    snprintf(name, sizeof(name), "core.%u", puppet->pid);
    unlink(name);
    unlink("core");
    return WCOREDUMP(status);
}

FACT(an_interrupt_cuts_a_core_dump_short)
{
    AUTO_FREE char *pattern = procfs_read_path("/proc/sys/kernel/core_pattern");
    struct rlimit limit = {64 << 20, 64 << 20};
    /* Other patterns hand the dump to the system. */
    if (!pattern || strcmp(pattern, "core\n") != 0 || setrlimit(RLIMIT_CORE, &limit) < 0)
        skip();
    char folder[] = "/tmp/rawprof-core-XXXXXX";
    assert_int_equal(chdir(mkdtemp(folder) ? folder : ""), 0);
    assert_true(dump_core(puppet, false));
    /* On a busy machine a dump may end before this process gets a core. */
    AWAIT(!dump_core(puppet, true));
    assert_int_equal(rmdir(folder), 0);
}

/* Ends */

FACT(a_killed_thread_cannot_be_let_go_and_stays_until_it_is_reaped)
{
    puppet_start(puppet, compute, compute);
    os_tid tid = puppet->second_tid;
    stop(tid);
    kill((pid_t)puppet->pid, SIGKILL);
    assert_fails(kernel_detach(tid, 0), ESRCH);
    await_state(tid, 'Z');
    await_state(puppet->pid, 'Z');
    assert_true(kernel_interrupt(tid));
    expect_report(tid, KERNEL_KILLED, SIGKILL);
    assert_fails(kernel_seize(tid, false), ESRCH);
    expect_report(puppet->pid, KERNEL_KILLED, SIGKILL);
}

FACT(a_first_thread_that_has_ended_is_a_zombie_without_memory_or_a_report)
{
    puppet_start(puppet, exit_thread, nap);
    os_pid pid = puppet->pid;
    puppet->may_go = true;
    await_state(pid, 'Z');
    expect_no_report();
    assert_fails(kernel_seize(pid, false), EPERM);
    assert_true(starts_with(pid, "statm", "0 "));
    assert_int_equal(status_number(pid, "VmSize", 10), 0);
    assert_int_equal(status_number(pid, "Threads", 10), 2);
    struct os_read read = {(uintptr_t)puppet, &(char){0}, 1};
    assert_fails(kernel_read_memory(pid, &read, 1) > 0, ESRCH);
    assert_int_equal(kernel_read_memory(puppet->second_tid, &read, 1), 1);
}

FACT(cpu_time_passes_from_a_thread_to_its_process_and_on_to_the_parent)
{
    uint64_t reaped_ns = kernel_reaped_cpu_time();
    uint64_t cpu_ns;
    puppet_start(puppet, nap, exit_thread);
    AWAIT(counters_of(puppet->second_tid).cpu_ns > 20 * NS_PER_MS);
    puppet->may_go = true;
    AWAIT(!stat_field(puppet->second_tid, STAT_STATE));
    assert_true(kernel_cpu_time(puppet->pid, &cpu_ns));
    assert_true(cpu_ns > 20 * NS_PER_MS);
    kill((pid_t)puppet->pid, SIGKILL);
    expect_report(puppet->pid, KERNEL_KILLED, SIGKILL);
    assert_true(kernel_reaped_cpu_time() - reaped_ns + 4 * NS_PER_US >= cpu_ns);
    assert_false(kernel_cpu_time(puppet->pid, &cpu_ns));
}

/* exec */

static int open_thread_file(const struct puppet *puppet, os_tid tid, const char *name)
{
    char path[48];
    snprintf(path, sizeof(path), "task/%u/%s", tid, name);
    return procfs_open(puppet->pid, path);
}

FACT(a_thread_in_exec_takes_over_the_first_id_with_its_open_files_and_start_time)
{
    puppet_start(puppet, nap, exec_sleep);
    os_pid pid = puppet->pid;
    os_tid tid = puppet->second_tid;
    await_call(pid, SYS_clock_nanosleep);
    uint64_t cpu_ns = counters_of(pid).cpu_ns + 20 * NS_PER_MS;
    AWAIT(counters_of(tid).cpu_ns > cpu_ns);
    uint64_t start_time = stat_field(pid, STAT_START_TIME);
    CLEANUP(kernel_close) int first = open_thread_file(puppet, pid, "schedstat");
    CLEANUP(kernel_close) int second = open_thread_file(puppet, tid, "schedstat");
    CLEANUP(kernel_close) int maps = procfs_open(pid, "maps");
    assert_true(kernel_seize(tid, false));
    puppet->may_go = true;
    await_state(pid, 't');
    assert_fails(kernel_interrupt(tid), ESRCH);
    expect_report(pid, KERNEL_EXEC, (int)tid);

    struct procfs_line line;
    assert_fails(procfs_reread(second, &line), ESRCH);
    assert_true(procfs_reread(first, &line));
    assert_true(strtoull(line.text, NULL, 10) > cpu_ns);
    assert_int_equal(stat_field(pid, STAT_START_TIME), start_time);
    assert_int_equal(kernel_read(maps, 0, &line, 1), 0);
}

FACT(a_traced_first_thread_vanishes_in_that_exec_without_a_report)
{
    puppet_start(puppet, compute, exec_sleep);
    stop(puppet->pid);
    puppet->may_go = true;
    AWAIT(starts_with(puppet->pid, "comm", "sleep"));
    expect_no_report();
    assert_int_equal(status_number(puppet->pid, "TracerPid", 10), 0);
}

FACT(exec_waits_for_the_tracer_to_reap_a_thread_and_a_seize_waits_for_exec)
{
    puppet_start(puppet, exec_sleep, nap);
    os_pid pid = puppet->pid;
    stop(puppet->second_tid);
    puppet->may_go = true;
    await_state(puppet->second_tid, 'Z');
    await_state(pid, 'D');
    while (kernel_sleep(0, -1, -1)) {
    }

    pid_t waker = fork();
    if (waker == 0)
        _exit(usleep(20000));
    assert_fails(kernel_seize(pid, true), EINTR);
    assert_int_equal(waitpid(waker, NULL, 0), waker);
    assert_int_equal(status_number(pid, "TracerPid", 10), 0);
    expect_report(puppet->second_tid, KERNEL_EXITED, 0);
    AWAIT(starts_with(pid, "comm", "sleep"));
}

FACT(a_child_has_its_parents_random_bytes_and_a_flag_until_exec)
{
    puppet_start(puppet, exec_sleep, NULL);
    os_pid pid = puppet->pid;
    const void *own = (const void *)getauxval(AT_RANDOM);
    uint8_t bytes[16];
    struct os_read read = {(uintptr_t)own, bytes, sizeof(bytes)};
    assert_int_equal(kernel_read_memory(pid, &read, 1), sizeof(bytes));
    assert_memory_equal(bytes, own, sizeof(bytes));
    assert_true(stat_field(pid, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC);

    assert_true(kernel_seize(pid, false));
    puppet->may_go = true;
    expect_report(pid, KERNEL_EXEC, (int)pid);
    assert_false(stat_field(pid, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC);
    assert_true(kernel_read_memory(pid, &read, 1) < 0 || memcmp(bytes, own, sizeof(bytes)) != 0);
}

static long leave_orphan(struct puppet *puppet)
{
    pid_t pid = fork();
    if (pid == 0)
        puppet_await_go(puppet);
    else
        puppet->second_tid = (os_tid)pid;
    _exit(0);
}

FACT(an_orphan_passes_to_the_subreaper)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    puppet_start(puppet, leave_orphan, NULL);
    expect_report(puppet->pid, KERNEL_EXITED, 0);
    uint64_t parent = status_number(puppet->second_tid, "PPid", 10);
    puppet->may_go = true;
    assert_int_equal(parent, getpid());
    expect_report(puppet->second_tid, KERNEL_EXITED, 0);
}

int main(void)
{
    const struct CMUnitTest facts[] = {
        TRY(a_sleeper_is_not_dispatched_by_a_look_a_seize_or_an_ignored_signal),
        TRY(a_runner_shows_no_call_and_takes_no_request_until_it_stops),
        TRY(a_traced_thread_stops_for_each_signal_and_takes_only_what_is_passed_on),
        TRY(an_interrupt_in_a_stop_comes_after_a_resume_but_not_after_a_detach),
        TRY(a_stopped_process_stays_stopped_after_a_detach_but_runs_after_a_resume),
        TRY(an_interrupt_cuts_a_core_dump_short),
        TRY(a_killed_thread_cannot_be_let_go_and_stays_until_it_is_reaped),
        TRY(a_first_thread_that_has_ended_is_a_zombie_without_memory_or_a_report),
        TRY(cpu_time_passes_from_a_thread_to_its_process_and_on_to_the_parent),
        TRY(a_thread_in_exec_takes_over_the_first_id_with_its_open_files_and_start_time),
        TRY(a_traced_first_thread_vanishes_in_that_exec_without_a_report),
        TRY(exec_waits_for_the_tracer_to_reap_a_thread_and_a_seize_waits_for_exec),
        TRY(a_child_has_its_parents_random_bytes_and_a_flag_until_exec),
        TRY(an_orphan_passes_to_the_subreaper),
    };
    return cmocka_run_group_tests(facts, NULL, NULL);
}
