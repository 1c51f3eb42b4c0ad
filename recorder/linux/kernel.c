#include "recorder/linux/kernel.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "recorder/linux/descriptors.h"

/* musl has had statx only since 1.2.5. */
#ifndef STATX_TYPE
#include <linux/stat.h>
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

#define PROTOCOL_ATTRIBUTE "system.sockprotoname"
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

static bool read_clock(clockid_t clock, uint64_t *ns_ret)
{
    struct timespec time = {0};
    bool is_read = clock_gettime(clock, &time) == 0;
    *ns_ret = (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
    return is_read;
}

uint64_t os_now_ns(void)
{
    uint64_t now_ns;
    read_clock(CLOCK_MONOTONIC, &now_ns);
    return now_ns;
}

os_pid kernel_own_pid(void)
{
    return (os_pid)getpid();
}

os_pid kernel_parent_pid(void)
{
    return (os_pid)getppid();
}

/* posix_spawn can neither restore an ignored SIGCHLD nor run a script that has no #! line. */
static _Noreturn void become_command(char *const *arguments,
                                     const struct kernel_inheritance *inheritance, int report_fd)
{
    if (inheritance->output_goes_to_errors)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvp(arguments[0], arguments);
    int cause = errno;
    _exit(write(report_fd, &cause, sizeof(cause)) < 0 ? 125 : 127);
}

pid_t kernel_spawn(char *const *arguments, const struct kernel_inheritance *inheritance)
{
    /* Daemons stay our descendants, which is how they are found, and what Yama asks of a tracer. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        become_command(arguments, inheritance, report[1]);
    int cause = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &cause, sizeof(cause)) == sizeof(cause)) {
        waitpid(pid, NULL, 0);
        pid = 0;
    }
    close(report[0]);
    errno = cause;
    return pid;
}

/* A sampler that waits for a core is late, or worse, waits while it holds a thread. */
static void ask_for_prompt_scheduling(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, 0, -15);
    /* struct sched_attr, which older C libraries lack. */
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns; /* From Linux 6.12, a short one lets anyone preempt on waking. */
        uint64_t deadline_ns;
        uint64_t period_ns;
    } scheduling = {.size = sizeof(scheduling),
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = 300 * NS_PER_US};
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

struct kernel_resources kernel_become_daemon(void)
{
    setsid();
    descriptors_close(-1, DESCRIPTORS_INHERITED);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        descriptors_discard_stream(fd);
    ask_for_prompt_scheduling();

    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    cpu_set_t cores;
    return (struct kernel_resources){
        .descriptors = setrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : 0,
        .cores = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
                                                                  : CPU_SETSIZE,
    };
}

void kernel_send_signal(os_pid pid, int signal)
{
    kill((pid_t)pid, signal);
}

void kernel_notify(int fd)
{
    (void)!write(fd, "", 1);
}

int kernel_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

ssize_t kernel_read(int fd, uint64_t offset, void *into, size_t size)
{
    return pread(fd, into, size, (off_t)offset);
}

void kernel_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void kernel_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            visit(context, (uint32_t)strtoul(entry->d_name, NULL, 10));
    }
    closedir(listing);
}

ssize_t kernel_read_link(const char *path, char *into, size_t size)
{
    return readlink(path, into, size);
}

bool kernel_stat(const char *path, struct kernel_file *file_ret)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_UID | STATX_INO, &status) < 0)
        return false;
    *file_ret = (struct kernel_file){
        .mode = status.stx_mode,
        .owner = status.stx_uid,
        .device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
        .inode = status.stx_ino,
        .driver = status.stx_rdev_major,
        .unit = status.stx_rdev_minor,
    };
    return true;
}

/* Before Linux 5.15, every type of local socket goes by the name "UNIX". */
static bool local_streams_have_own_name(void)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fgetxattr(fd, PROTOCOL_ATTRIBUTE, NULL, 0) > (ssize_t)sizeof("UNIX");
}

enum kernel_socket kernel_socket_type(const char *path)
{
    char protocol[32] = "";
    if (getxattr(path, PROTOCOL_ATTRIBUTE, protocol, sizeof(protocol) - 1) < 0 ||
        (strcmp(protocol, "UNIX") == 0 && !local_streams_have_own_name()))
        return KERNEL_SOCKET_UNKNOWN;
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM") ? KERNEL_SOCKET_STREAM
                                                                 : KERNEL_SOCKET_DATAGRAMS;
}

uint64_t kernel_unix_peer(uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    /* The attribute that was asked for comes first. The rest is cut off. */
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } reply;
    CLEANUP(kernel_close) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool is_answered = fd >= 0 && send(fd, &request, sizeof(request), 0) > 0 &&
                       recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
                       reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    return is_answered && reply.attribute.nla_type == UNIX_DIAG_PEER ? reply.peer : 0;
}

static ssize_t read_memory_file(os_tid tid, const struct os_read *reads, size_t count)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    CLEANUP(kernel_close) int fd = kernel_open(path);
    if (fd < 0)
        return -1;
    ssize_t total = 0;
    for (size_t i = 0; i < count; i++) {
        ssize_t size = kernel_read(fd, reads[i].address, reads[i].into, reads[i].size);
        total += MAX_OF(size, 0);
        if (size != (ssize_t)reads[i].size)
            break;
    }
    return total;
}

ssize_t kernel_read_memory(os_tid tid, const struct os_read *reads, size_t count)
{
    struct iovec local[KERNEL_MOST_READS];
    struct iovec remote[KERNEL_MOST_READS];
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){reads[i].into, reads[i].size};
        remote[i] = (struct iovec){(void *)(uintptr_t)reads[i].address, reads[i].size};
    }
    ssize_t total = count ? process_vm_readv((pid_t)tid, local, count, remote, count, 0) : 0;
    /* Some releases of gVisor lack the call. */
    return total < 0 && errno == ENOSYS ? read_memory_file(tid, reads, count) : total;
}

bool kernel_cpu_time(os_pid pid, uint64_t *cpu_ns_ret)
{
    clockid_t clock;
    return clock_getcpuclockid((pid_t)pid, &clock) == 0 && read_clock(clock, cpu_ns_ret);
}

uint64_t kernel_reaped_cpu_time(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static bool request(int action, os_tid tid, uintptr_t data)
{
    return ptrace(action, (pid_t)tid, NULL, (void *)data) == 0;
}

/* A signal handler can reach nothing but a global. Only the sampler's one thread uses it. */
static sigjmp_buf abandoned_seize;

/* The kernel restarts a seize after any handler, so the handler has to jump out of it. */
static void abandon_seize(int signal)
{
    (void)signal;
    siglongjmp(abandoned_seize, 1);
}

bool kernel_seize(os_tid tid, bool yields_to_reports)
{
    const uintptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    if (!yields_to_reports)
        return request(PTRACE_SEIZE, tid, options);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = abandon_seize}, NULL);
    volatile bool has_tried = false;
    /* The jump leaves SIGCHLD blocked, as it is in the handler. */
    if (sigsetjmp(abandoned_seize, 0)) {
        errno = has_tried ? EINTR : EAGAIN;
        return false;
    }
    sigprocmask(SIG_UNBLOCK, &child, NULL);
    has_tried = true;
    bool is_seized = request(PTRACE_SEIZE, tid, options);
    sigprocmask(SIG_BLOCK, &child, NULL);
    return is_seized;
}

bool kernel_interrupt(os_tid tid)
{
    return request(PTRACE_INTERRUPT, tid, 0);
}

bool kernel_write_memory(os_tid tid, uint64_t address, const void *data, size_t size)
{
    /* Unlike process_vm_writev, this fails if an exec has given the id to a running thread. */
    for (size_t at = 0; at < size; at += sizeof(void *)) {
        void *word;
        memcpy(&word, (const uint8_t *)data + at, sizeof(word));
        if (ptrace(PTRACE_POKEDATA, (pid_t)tid, (void *)(uintptr_t)(address + at), word) < 0)
            return false;
    }
    return true;
}

bool kernel_resume(os_tid tid, int signal)
{
    return request(PTRACE_SYSCALL, tid, (uintptr_t)signal);
}

bool kernel_detach(os_tid tid, int signal)
{
    return request(PTRACE_DETACH, tid, (uintptr_t)signal);
}

static struct kernel_report decode_stop(os_tid tid, int status)
{
    int signal = status & 0xff;
    unsigned long former_tid = tid;
    switch (status >> 8) {
    case PTRACE_EVENT_EXEC:
        request(PTRACE_GETEVENTMSG, tid, (uintptr_t)&former_tid);
        return (struct kernel_report){tid, KERNEL_EXEC, (int)former_tid};
    case PTRACE_EVENT_STOP:
        return (struct kernel_report){
            tid, signal == SIGTRAP ? KERNEL_INTERRUPTED : KERNEL_GROUP_STOP, 0};
    default:
        return signal == SYSTEM_CALL_STOP ? (struct kernel_report){tid, KERNEL_SYSTEM_CALL, 0}
                                          : (struct kernel_report){tid, KERNEL_SIGNAL, signal};
    }
}

bool kernel_next_report(struct kernel_report *report_ret)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | __WALL) < 0 ||
        !info.si_pid)
        return false;
    *report_ret = (struct kernel_report){(os_tid)info.si_pid, KERNEL_KILLED, info.si_status};
    if (info.si_code == CLD_TRAPPED)
        *report_ret = decode_stop(report_ret->tid, info.si_status);
    else if (info.si_code == CLD_EXITED)
        report_ret->event = KERNEL_EXITED;
    else if (info.si_code == CLD_STOPPED)
        report_ret->event = KERNEL_SUSPENDED;
    else if (info.si_code == CLD_CONTINUED)
        report_ret->event = KERNEL_CONTINUED;
    return true;
}

static sigset_t waking_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, KERNEL_WAKE_SIGNAL);
    return signals;
}

int kernel_open_signals(void)
{
    sigset_t signals = waking_signals();
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool kernel_sleep(uint64_t timeout_ns, int wake_fd, int signal_fd)
{
    struct timespec timeout = {(time_t)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S)};
    if (wake_fd >= 0) {
        struct pollfd sources[] = {{.fd = signal_fd, .events = POLLIN},
                                   {.fd = wake_fd, .events = POLLIN}};
        if (ppoll(sources, ARRAY_COUNT(sources), &timeout, NULL) <= 0 || !sources[0].revents)
            return false;
        timeout = (struct timespec){0};
    }
    sigset_t signals = waking_signals();
    return sigtimedwait(&signals, NULL, &timeout) == SIGCHLD;
}
