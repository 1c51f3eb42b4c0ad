/* What a task or greenlet does: TaskChange.State of schema/raw.proto. */
#pragma once

enum task_status {
    TASK_ENDED,
    TASK_WAITING,
    TASK_READY,     /* Its wait is over, and the loop has not got round to it. */
    TASK_EXECUTING, /* Its time is that of its thread's samples. */
};
