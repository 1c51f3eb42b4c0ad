/* What a thread was found waiting for by `rec --once`. Raw files and indexes hold the names. */
#pragma once

enum wait_cause {
    CAUSE_UNKNOWN, /* Also of a thread that runs. */
    CAUSE_SLEEP,
    CAUSE_LOCK,
    CAUSE_RLOCK,
    CAUSE_MUTEX,
    CAUSE_IMPORT,
    CAUSE_FILE_LOCK,
    CAUSE_THREAD,
    CAUSE_CHILD,
    CAUSE_READ,
    CAUSE_WRITE,
    CAUSE_ACCEPT,
    CAUSE_CONNECT,
    CAUSE_OPEN,
    CAUSE_POLL,
    CAUSE_GIL, /* Never stored: conv tells it from the stack. */
    CAUSE_COUNT,
};

static inline const char *wait_cause_name(enum wait_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "",
        [CAUSE_SLEEP] = "sleep",
        [CAUSE_LOCK] = "lock",
        [CAUSE_RLOCK] = "rlock",
        [CAUSE_MUTEX] = "mutex",
        [CAUSE_IMPORT] = "import",
        [CAUSE_FILE_LOCK] = "file lock",
        [CAUSE_THREAD] = "thread",
        [CAUSE_CHILD] = "child",
        [CAUSE_READ] = "read",
        [CAUSE_WRITE] = "write",
        [CAUSE_ACCEPT] = "accept",
        [CAUSE_CONNECT] = "connect",
        [CAUSE_OPEN] = "open",
        [CAUSE_POLL] = "poll",
        [CAUSE_GIL] = "gil",
    };
    return names[cause];
}
