/* Stands in for recorder/linux/kernel.c. Each call takes time, and may be disturbed first. */
#include <errno.h>
#include <stdio.h>

#include "tests/sim/audit.h"
#include "tests/sim/lifecycle.h"
#include "tests/sim/proc_files.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/tracing.h"

#define CLOCK_NS 30U

static void enter_ptrace(os_tid tid)
{
    world_enter_call(world_find(tid), true);
}

static bool answer(const char *request, os_tid tid, int cause)
{
    world_trace("%s %u: %s", request, tid, strerror(cause));
    errno = cause ? cause : errno;
    return cause == 0;
}

uint64_t os_now_ns(void)
{
    world_pass(CLOCK_NS);
    return world.now_ns;
}

os_pid kernel_own_pid(void)
{
    return SAMPLER_PID;
}

os_pid kernel_parent_pid(void)
{
    return world.writer_is_gone ? INIT_PID : WRITER_PID;
}

pid_t kernel_spawn(char *const *arguments, const struct kernel_inheritance *inheritance)
{
    (void)arguments;
    (void)inheritance;
    lifecycle_start(SAMPLER_PID);
    return (pid_t)world.root->pid;
}

struct kernel_resources kernel_become_daemon(void)
{
    return (struct kernel_resources){1024, world.scenario->has_one_core ? 1 : 64};
}

void kernel_send_signal(os_pid pid, int signal)
{
    if (pid != WRITER_PID)
        world_fail("the sampler sent signal %d to process %u", signal, pid);
}

void kernel_notify(int fd)
{
    (void)fd;
    audit_receive();
}

int kernel_open(const char *path)
{
    world_enter_call(NULL, false);
    int fd = world_call_fails() ? -1 : proc_open(path);
    int cause = errno;
    world_trace("open %s: %d", path, fd);
    errno = cause;
    return fd;
}

ssize_t kernel_read(int fd, uint64_t offset, void *into, size_t size)
{
    if (fd < 0) {
        errno = EBADF;
        return -1;
    }
    /* The rest of a file was made by the first read, so nothing can race with it. */
    if (offset)
        return proc_read(fd, offset, into, size);
    world_enter_call(proc_subject(fd), false);
    ssize_t count = world_call_fails() ? -1 : proc_read(fd, offset, into, size);
    if (world.trace) {
        int cause = errno;
        const struct task *subject = proc_subject(fd);
        const char *newline = memchr(into, '\n', (size_t)MAX_OF(count, 0));
        world_print("read %u/%s: %.*s", subject ? subject->id->tid : 0, proc_name(fd),
                    newline ? (int)(newline - (char *)into) : 0, (char *)into);
        errno = cause;
    }
    return count;
}

void kernel_close(int *fd)
{
    if (*fd >= 0)
        proc_close(*fd);
    *fd = -1;
}

void kernel_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context)
{
    world_enter_call(NULL, false);
    world_trace("list %s", folder);
    if (!world_call_fails())
        proc_list(folder, visit, context);
}

uint64_t kernel_unix_peer(uint64_t inode)
{
    (void)inode;
    return 0;
}

ssize_t kernel_read_link(const char *path, char *into, size_t size)
{
    struct kernel_file file;
    return kernel_stat(path, &file) ? snprintf(into, size, "/file") : -1;
}

bool kernel_stat(const char *path, struct kernel_file *file_ret)
{
    world_enter_call(NULL, false);
    world_trace("stat %s", path);
    return !world_call_fails() && proc_stat(path, file_ret);
}

enum kernel_socket kernel_socket_type(const char *path)
{
    struct kernel_file file;
    return kernel_stat(path, &file) ? KERNEL_SOCKET_STREAM : KERNEL_SOCKET_UNKNOWN;
}

ssize_t kernel_read_memory(os_tid tid, const struct os_read *reads, size_t count)
{
    world_pass(world.scenario->read_us * NS_PER_US);
    world_enter_call(world_find(tid), false);
    const struct task *task = world_find(tid);
    if (world_call_fails() ||
        !answer("read the memory of", tid, task && !task->exited_ns ? 0 : ESRCH) || !task)
        return -1;
    const struct program *program = task->process->program;
    size_t total = 0;
    for (const struct os_read *read = reads; read < reads + count; read++) {
        for (size_t done = 0, step; done < read->size; done += step, total += step) {
            step = program_read(program, read->address + done, (uint8_t *)read->into + done,
                                read->size - done);
            if (!step) {
                errno = EFAULT;
                return total ? (ssize_t)total : -1;
            }
        }
    }
    return (ssize_t)total;
}

bool kernel_write_memory(os_tid tid, uint64_t address, const void *data, size_t size)
{
    enter_ptrace(tid);
    struct task *task = tracing_find_trapped(tid);
    if (task)
        program_write(task, address, data, size);
    return answer("write to the memory of", tid, task ? 0 : ESRCH);
}

bool kernel_cpu_time(os_pid pid, uint64_t *cpu_ns_ret)
{
    world_enter_call(world_find(pid), false);
    const struct task *task = world_find(pid);
    bool is_process = task && task->process->pid == pid;
    *cpu_ns_ret = is_process ? process_shown_cpu(task->process) : 0;
    return answer("read the CPU clock of", pid, is_process ? 0 : EINVAL);
}

uint64_t kernel_reaped_cpu_time(void)
{
    return world.reaped_cpu_ns;
}

bool kernel_seize(os_tid tid, bool yields_to_reports)
{
    enter_ptrace(tid);
    return answer("seize", tid, tracing_seize(tid, yields_to_reports));
}

bool kernel_interrupt(os_tid tid)
{
    enter_ptrace(tid);
    return answer("interrupt", tid, tracing_interrupt(tid));
}

bool kernel_get_registers(os_tid tid, struct user_regs_struct *registers_ret)
{
    enter_ptrace(tid);
    const struct task *task = tracing_find_trapped(tid);
    if (task)
        *registers_ret = task->registers;
    return answer("get the registers of", tid, task ? 0 : ESRCH);
}

bool kernel_set_registers(os_tid tid, const struct user_regs_struct *registers)
{
    enter_ptrace(tid);
    struct task *task = tracing_find_trapped(tid);
    if (task)
        task->registers = *registers;
    return answer("set the registers of", tid, task ? 0 : ESRCH);
}

bool kernel_resume(os_tid tid, int signal)
{
    enter_ptrace(tid);
    return answer("resume", tid, tracing_resume(tid, signal, false));
}

bool kernel_detach(os_tid tid, int signal)
{
    enter_ptrace(tid);
    return answer("detach", tid, tracing_resume(tid, signal, true));
}

bool kernel_next_report(struct kernel_report *report_ret)
{
    static const char *const names[] = {
        [KERNEL_INTERRUPTED] = "interrupted",
        [KERNEL_GROUP_STOP] = "group stop",
        [KERNEL_SIGNAL] = "signal",
        [KERNEL_SYSTEM_CALL] = "system call",
        [KERNEL_EXEC] = "exec",
        [KERNEL_EXITED] = "exited",
        [KERNEL_KILLED] = "killed",
        [KERNEL_SUSPENDED] = "suspended",
        [KERNEL_CONTINUED] = "continued",
    };
    world_enter_call(NULL, false);
    if (!tracing_next_report(report_ret))
        return false;
    world_trace("report of %u: %s %d", report_ret->tid, names[report_ret->event],
                report_ret->value);
    return true;
}

/* Only the real probe needs it. */
int kernel_open_signals(void)
{
    errno = ENOSYS;
    return -1;
}

bool kernel_sleep(uint64_t timeout_ns, int wake_fd, int signal_fd)
{
    (void)wake_fd;
    (void)signal_fd;
    audit_receive();
    uint64_t until_ns = MIN_OF(world.now_ns + MIN_OF(timeout_ns, NS_PER_S), world.give_up_ns);
    world_enter_call(NULL, false);
    world_trace("sleep");
    while (!world.has_wake_signal && !world.has_child_signal && world_step(until_ns)) {
    }
    /* The signal with the lower number is taken first. */
    bool is_child_signal = world.has_child_signal && !world.has_wake_signal;
    world.has_child_signal &= !is_child_signal;
    world.has_wake_signal = false;
    return is_child_signal;
}
