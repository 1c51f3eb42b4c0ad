/* Declares the resident sizes of processes. A zeroed log is empty. */
#pragma once

#include "recorder/writer/process.h"

struct resident_log {
    uint64_t bytes;        /* Of all living processes. */
    uint64_t urgent_bytes; /* The sum for which a flush was last asked. */
};

/* `bytes` is 0 when the process ends. A large new peak makes the batch urgent. */
void resident_log_change(struct resident_log *log, struct process *process, uint64_t bytes,
                         uint64_t time_ns, struct epoch *epoch);

/* Declares its size again, for a new epoch. */
void resident_log_carry(const struct process *process, struct epoch *epoch);
