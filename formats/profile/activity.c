#include "formats/profile/activity.h"

const char *activity_name(enum activity_kind kind)
{
    static const char *const names[ACTIVITY_COUNT] = {
        [ACTIVITY_PYTHON] = "running in Python",
        [ACTIVITY_NATIVE] = "running in native code",
        [ACTIVITY_KERNEL] = "running in the kernel",
        [ACTIVITY_GIL] = "waiting for the GIL",
        [ACTIVITY_CORE] = "waiting for a core",
        [ACTIVITY_THROTTLED] = "throttled by a CPU limit",
        [ACTIVITY_BLOCKED] = "blocked",
        [ACTIVITY_IDLE] = "idle",
    };
    return names[kind];
}

const char *wait_name(enum wait_kind wait)
{
    static const char *const names[WAIT_COUNT] = {
        [WAIT_UNKNOWN] = "blocked",
        [WAIT_SLEEP] = "asleep",
        [WAIT_LOCK] = "waiting for a lock",
        [WAIT_EVENT] = "waiting for an event",
        [WAIT_QUEUE] = "waiting for a queue",
        [WAIT_RESULT] = "waiting for a result",
        [WAIT_THREAD] = "waiting for a thread",
        [WAIT_CHILD] = "waiting for a child process",
        [WAIT_FILE] = "reading or writing",
        [WAIT_NETWORK] = "waiting for a socket",
        [WAIT_CONNECTION] = "waiting for a connection",
        [WAIT_POLL] = "waiting in poll or select",
        [WAIT_EVENT_LOOP] = "waiting in the event loop",
        [WAIT_SIGNAL] = "waiting for a signal",
        [WAIT_AWAIT] = "suspended",
        [WAIT_TURN] = "ready to run",
    };
    return names[wait];
}

const char *activity_describe(struct activity activity)
{
    if (activity.kind == ACTIVITY_BLOCKED)
        return wait_name(activity.wait);
    if (activity_is_running(activity) && activity.marks & MARK_COLLECTING)
        return "collecting garbage";
    return activity_name(activity.kind);
}
