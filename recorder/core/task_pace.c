#include "recorder/core/task_pace.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"

/* Tasks get this fraction of the time. Checking those that stand still gets the second. */
#define TIME_PER_SHARE 12
#define TIME_PER_SWEEP 40

/* A burst may run this far ahead of the share, as when thousands of tasks are first read. */
#define MOST_DEBT_NS (200 * NS_PER_MS)

/* One look delays the threads' samples by no more than this. */
#define LONGEST_LOOK_NS (10 * NS_PER_MS)

/* The user is told if tasks go unseen for so many periods and this long, so many times. */
#define SLOW_PERIODS 10
#define LEAST_SLOW_NS (100 * NS_PER_MS)
#define NOTABLE_SLOW_LOOKS 3

bool task_pace_allows(struct task_pace *pace, uint64_t period_ns, uint64_t now_ns,
                      struct task_deadlines *deadlines_ret)
{
    uint64_t gap_ns = now_ns - pace->looked_ns;
    uint64_t debt_ns = pace->debt_ns - MIN_OF(pace->debt_ns, gap_ns / TIME_PER_SHARE);
    /* Rounds come at least three quarters of a period apart, unless timers take the samples. */
    if (debt_ns > MOST_DEBT_NS || gap_ns < period_ns / 4 * 3 - period_ns / 20)
        return false;
    /* Only a gap that the debt has forced is a delay. */
    pace->longest_gap_ns = pace->debt_ns > MOST_DEBT_NS ? gap_ns : 0;
    pace->debt_ns = debt_ns;
    pace->looked_ns = now_ns;
    *deadlines_ret = (struct task_deadlines){
        .reading_ns = now_ns + LONGEST_LOOK_NS,
        .sweep_ns = now_ns + MIN_OF(gap_ns / TIME_PER_SWEEP, LONGEST_LOOK_NS / 4),
    };
    return true;
}

uint64_t task_pace_count(struct task_pace *pace, uint64_t period_ns, uint64_t end_ns,
                         uint64_t sweep_ns)
{
    uint64_t unseen_ns = MAX_OF(pace->longest_gap_ns, sweep_ns);
    /* A longer look was one in which the sampler had no core. */
    pace->debt_ns += MIN_OF(end_ns - pace->looked_ns, 2 * LONGEST_LOOK_NS);
    bool is_slow = unseen_ns > MAX_OF(SLOW_PERIODS * period_ns, LEAST_SLOW_NS);
    return is_slow && ++pace->slow_looks == NOTABLE_SLOW_LOOKS ? unseen_ns : 0;
}
