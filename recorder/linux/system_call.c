#include "recorder/linux/system_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/socket.h>

#include "recorder/arch/linux/calls.h"

/* Newer than some supported C libraries. */
#define RING_GET_EVENTS 1

/* To other devices a write may be a command, and its remainder another one. */
#define WRITABLE (FILE_PIPE | FILE_TERMINAL | FILE_ENDLESS | FILE_STREAM | FILE_SOCKET)
#define NOT_FOR_SENDS (MSG_DONTWAIT | MSG_OOB | MSG_ZEROCOPY | MSG_FASTOPEN)
#define NOT_FOR_RECEIVES (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)

/* A call that takes a descriptor and then its data. On a socket, it may have a time-out. */
#define TRANSFER(kind) \
    .interruption = RESTARTS_TIMEOUT, .descriptors = 1, .work = (kind), .work_argument = 1
#define SEND(kind) TRANSFER(kind), .sends = true
#define FLAGS(argument, needed, barred) \
    .flags_argument = (argument), .needed_flags = (needed), .barred_flags = (barred)

/* A call without a row restarts. That covers file systems whose server may answer EINTR. */
static const struct call_rule rules[] = {
    [SYS_write] = {SEND(WORK_BUFFER), .files = WRITABLE},
    [SYS_writev] = {SEND(WORK_VECTOR), .files = WRITABLE},
    [SYS_pwritev2] = {SEND(WORK_VECTOR), .files = WRITABLE, FLAGS(5, 0, ~0U)},
    [SYS_sendto] = {SEND(WORK_BUFFER), .files = WRITABLE, FLAGS(3, 0, NOT_FOR_SENDS)},
    [SYS_sendmsg] = {SEND(WORK_MESSAGE), .files = WRITABLE, FLAGS(2, 0, NOT_FOR_SENDS)},
    [SYS_sendmmsg] = {SEND(WORK_MESSAGES), .files = FILE_DATAGRAMS, FLAGS(3, 0, MSG_DONTWAIT)},
    [SYS_sendfile] = {RESTARTS_TIMEOUT, WORK_COUNT, .work_argument = 3, .descriptors = 1 | 1 << 1,
                      .sends = true, .files = FILE_STREAM | FILE_SOCKET | FILE_REGULAR},
    [SYS_copy_file_range] = {.work = WORK_COUNT, .work_argument = 4, .descriptors = 1 | 1 << 2},

    [SYS_read] = {TRANSFER(WORK_BUFFER), .files = FILE_ENDLESS},
    [SYS_pread64] = {TRANSFER(WORK_BUFFER), .files = FILE_ENDLESS},
    [SYS_readv] = {TRANSFER(WORK_VECTOR), .files = FILE_ENDLESS},
    [SYS_preadv] = {TRANSFER(WORK_VECTOR), .files = FILE_ENDLESS},
    [SYS_preadv2] = {TRANSFER(WORK_VECTOR), .files = FILE_ENDLESS, FLAGS(5, 0, ~0U)},
    [SYS_recvfrom] = {TRANSFER(WORK_BUFFER), .files = FILE_STREAM,
                      FLAGS(3, MSG_WAITALL, NOT_FOR_RECEIVES)},
    [SYS_recvmsg] = {TRANSFER(WORK_MESSAGE), .files = FILE_STREAM,
                     FLAGS(2, MSG_WAITALL, NOT_FOR_RECEIVES)},
    /* The kernel keeps the interruption as the socket's error. The remainder takes that away. */
    [SYS_recvmmsg] = {TRANSFER(WORK_MESSAGES), .files = FILE_STREAM | FILE_DATAGRAMS | FILE_SOCKET,
                      FLAGS(3, 0, NOT_FOR_RECEIVES | MSG_WAITFORONE)},
    [SYS_getrandom] = {.work = WORK_BUFFER, .work_argument = 0},
    [CALL_IO_URING_ENTER] = {TRANSFER(WORK_RING), .hides_timeout = true,
                             FLAGS(3, RING_GET_EVENTS, 0)},

    [SYS_accept] = {RESTARTS_TIMEOUT, .hides_timeout = true},
    [SYS_accept4] = {RESTARTS_TIMEOUT, .hides_timeout = true},
    [SYS_splice] = {.interruption = RESTARTS_TIMEOUT},
    [CALL_EPOLL_WAIT] = {.interruption = RESTARTS_TIMEOUT},
    [SYS_epoll_pwait] = {.interruption = RESTARTS_TIMEOUT},
    [CALL_EPOLL_PWAIT2] = {.interruption = RESTARTS_TIMEOUT},
    [SYS_rt_sigtimedwait] = {.interruption = RESTARTS_TIMEOUT},
    [SYS_semtimedop] = {.interruption = RESTARTS_TIMEOUT},
    [SYS_io_getevents] = {RESTARTS_TIMEOUT, .hides_timeout = true},
    [CALL_IO_PGETEVENTS] = {RESTARTS_TIMEOUT, .hides_timeout = true},

    /* Restarted, connect would report a time-out as EALREADY. */
    [SYS_connect] = {REPEATS, .descriptors = 1},
    /* It undoes its work when interrupted, so it might never finish between two stops. */
    [SYS_fallocate] = {REPEATS, .descriptors = 1},
    /* The descriptor is closed all the same, and may be another file's by now. */
    [SYS_close] = {.interruption = IS_FINAL},
};

const struct call_rule *system_call_rule(const struct system_call *call)
{
    static const struct call_rule plain = {.interruption = RESTARTS};
    return (size_t)call->number < ARRAY_COUNT(rules) ? &rules[call->number] : &plain;
}

bool system_call_wants_all(const struct system_call *call)
{
    const struct call_rule *rule = system_call_rule(call);
    uint64_t flags = call->arguments[rule->flags_argument];
    return rule->work != WORK_WHOLE &&
           (flags & (rule->needed_flags | rule->barred_flags)) == rule->needed_flags;
}

bool system_call_was_interrupted(int64_t result)
{
    return result == -EINTR ||
           (result <= -KERNEL_ERESTARTSYS && result >= -KERNEL_ERESTART_RESTARTBLOCK);
}

static bool futex_waits(uint64_t operation)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI;
}

bool system_call_waits(const struct system_call *call)
{
    switch (call->number) {
    case SYS_futex:
        return futex_waits(call->arguments[1]);
    case CALL_POLL:
        return (int)call->arguments[2] != 0;
    case CALL_EPOLL_WAIT:
    case SYS_epoll_pwait:
        return (int)call->arguments[3] != 0;
    case CALL_FUTEX_WAITV:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case CALL_PAUSE:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
        return true;
    default:
        return false;
    }
}
