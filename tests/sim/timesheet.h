/* Records a scenario, and adds up by step the rows that the real writer would make of its events.
 */
#pragma once

#include "tests/sim/scenario.h"

struct times {
    double wall_ms;
    double cpu_ms;
    double queued_ms; /* Of the wall time. */
};

struct timesheet {
    /* Steps of different scripts that have the same number are added together. */
    struct times steps[MOST_STEPS];
    struct times total;   /* With what no stack stands for. */
    double unseen_cpu_ms; /* Of no thread, and so not in the total. */
    double held_ms;
    uint64_t spared_stops;
};

/* Null, or which invariant broke. */
const char *timesheet_record(const struct scenario *scenario, struct timesheet *timesheet_ret);
