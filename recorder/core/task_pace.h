/* How much of the sampler's time one process's tasks may take. The constants are in task_pace.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed at first. */
struct task_pace {
    uint64_t looked_ns;
    uint64_t debt_ns; /* Time spent beyond the share so far. */
    uint64_t longest_gap_ns;
    uint64_t slow_looks;
};

struct task_deadlines {
    uint64_t reading_ns;
    uint64_t sweep_ns;
};

/* False if the look has to be left out. */
bool task_pace_allows(struct task_pace *pace, uint64_t period_ns, uint64_t now_ns,
                      struct task_deadlines *deadlines_ret);

/*
 * Counts a look that was allowed. `sweep_ns` is as in struct task_report. Once, when tasks have
 * gone unseen for long enough to tell the user, returns for how long; otherwise 0.
 */
uint64_t task_pace_count(struct task_pace *pace, uint64_t period_ns, uint64_t end_ns,
                         uint64_t sweep_ns);
