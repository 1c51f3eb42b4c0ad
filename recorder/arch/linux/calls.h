/*
 * Numbers of system calls, beyond the SYS_ ones that every architecture and C library has. An
 * architecture that lacks a call gives it a number that no call has.
 */
#pragma once

#include <sys/syscall.h>

#include "recorder/arch/arch.h"

enum {
    CALL_IO_URING_ENTER = 426,
    CALL_EPOLL_PWAIT2 = 441,
    CALL_FUTEX_WAITV = 449,
    ARCH_LINUX_CALLS
};
