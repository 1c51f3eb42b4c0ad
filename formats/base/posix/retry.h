#pragma once

#include <errno.h>

/* Repeats a system call for as long as a signal interrupts it, and yields its result. */
#define RETRY_IF_INTERRUPTED(call)               \
    ({                                           \
        __typeof__(call) retried;                \
        do                                       \
            retried = (call);                    \
        while (retried == -1 && errno == EINTR); \
        retried;                                 \
    })
