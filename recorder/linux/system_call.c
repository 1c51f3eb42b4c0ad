#include "recorder/linux/system_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Newer than some supported C libraries. */
enum {
    CALL_IO_PGETEVENTS = 333,
    CALL_IO_URING_ENTER = 426,
    CALL_EPOLL_PWAIT2 = 441,
    CALL_FUTEX_WAITV = 449,
};

bool system_call_was_interrupted(int64_t result)
{
    return result == -EINTR ||
           (result <= -KERNEL_ERESTARTSYS && result >= -KERNEL_ERESTART_RESTARTBLOCK);
}

/* The calls of signal(7) that fail after a stop, and their kin. Others restart by themselves. */
bool system_call_can_restart(const struct system_call *call)
{
    switch (call->number) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case CALL_IO_PGETEVENTS:
    case CALL_IO_URING_ENTER:
    /* These fail on a socket that has a time-out. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    /* And these on tmpfs or a large range. */
    case SYS_fallocate:
    case SYS_copy_file_range:
        return true;
    case SYS_ioctl: /* tcdrain */
        return (uint32_t)call->arguments[1] == TCSBRK && call->arguments[2];
    default:
        return false;
    }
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
    case SYS_poll:
        return (int)call->arguments[2] != 0;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)call->arguments[3] != 0;
    case CALL_FUTEX_WAITV:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
        return true;
    default:
        return false;
    }
}

bool system_call_blocks_midway(const struct system_call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_recvmmsg:
        return true;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call->arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}
