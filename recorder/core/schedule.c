/*
 * A sleeper that has not been on a core since its snapshot has the same stack, and learning that
 * takes one small read. Even so, thousands of them would fill a core. So where there are many, a
 * thread is looked at the less often the longer it has slept, for as long as the kernel has all the
 * process's threads, and its CPU clock shows no time that the known runners do not explain.
 *
 * That clock is the sum of the threads' counters, to the nanosecond. So while it differs from the
 * counters that we know by exactly the same amount, no thread has run unnoticed, and even those
 * looks are left out.
 */
#include "recorder/core/schedule.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"
#include "formats/base/hash.h"

/* With timers, rounds need not keep the pace of the samples. */
#define TIMED_ROUND_NS (5 * NS_PER_MS)
/* They are rarer still once they have found nothing to do for a while. */
#define CALM_ROUND_NS (20 * NS_PER_MS)
#define CALM_AFTER_NS (250 * NS_PER_MS)
/* But while threads are being started, each goes unsampled until a round finds it. */
#define BUSY_ROUND_NS NS_PER_MS

/* A timer keeps its first period until the sampler has answered, so that cannot be much shorter. */
#define LEAST_FIRST_TICK_NS (200 * NS_PER_US)

/* A single snapshot waits this long for threads that cannot be taken at once. */
#define ONCE_PATIENCE_NS (500 * NS_PER_MS)
#define ONCE_RETRY_NS NS_PER_MS

/* Helpers such as multiprocessing's resource tracker end just after the command. */
#define STRAGGLER_GRACE_NS (50 * NS_PER_MS)

/* Up to this many looks a second, every sleeper is looked at in every round. */
#define CHEAP_LOOKS_PER_SECOND 2000U
/* Beyond that, the next look comes after this fraction of its sleep so far. */
#define SLEEP_PER_LOOK 4
#define LONGEST_LOOK_INTERVAL_NS (400 * NS_PER_MS)
/* The clock lacks the last moments of a thread that is on a core, up to a tick of the kernel. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
/* Looks are not left out for longer: a run that a hypervisor interrupts can count as no time. */
#define LONGEST_PROOF_NS (30 * NS_PER_S)
/* Even passing over thousands of sleepers in memory is too much for every round. */
#define SORT_INTERVAL_NS (100 * NS_PER_MS)
/* A sleeper's time is reported this often, so that a crash loses little of it. */
#define SLEEP_REPORT_NS (100 * NS_PER_MS)

/* Sweeps go on for a while if unexplained CPU time exceeds this, plus a fraction of the time. */
#define SWEEP_CPU_NS (300 * NS_PER_US)
#define SWEEP_TIME_PER_CPU 50
#define SWEEPING_NS (250 * NS_PER_MS)

/* A thread that uses this much CPU time over so many looks, without a sample, is out of sight. */
#define OVERDUE_CPU_NS (100 * NS_PER_MS)
#define OVERDUE_LOOKS 4U

/* A thread may be held for one part in this many, with this much leeway for a slow sample. */
#define TIME_PER_HOLD 4
#define HOLD_LEEWAY_NS (40 * NS_PER_MS)
/* Beyond this a hold counts double: a high rate was asked for, but a deep stack was not. */
#define USUAL_HOLD_NS (50 * NS_PER_US)
/* One long hold on its own means that the sampler lost its core, not that samples are costly. */
#define LONG_HOLD_NS (2 * NS_PER_MS)
#define LONE_HOLD_INTERVAL_NS NS_PER_S

/* Finding the cause of a refusal takes several reads, so a refused stop is retried seldom. */
#define STOP_RETRY_NS (100 * NS_PER_MS)
/* Under Yama, a child that the `rawprof` package forks grants permission a moment later. */
#define LASTING_REFUSAL_NS (250 * NS_PER_MS)

/* A thread that finds a free core gets it much sooner than this. */
#define LONG_WAIT_NS NS_PER_MS

/* A poll is a system call, which high rates should not pay for every sample. */
#define POLL_INTERVAL_NS (4 * NS_PER_MS)
#define LONGEST_UPKEEP_INTERVAL_NS NS_PER_S
/* Upkeep reads every thread's name, so among very many it is rarer still. */
#define UPKEEP_INTERVAL_PER_THREAD_NS (4 * NS_PER_MS)
#define MANY_THREADS 250U

/* These bound the sampler's own CPU time: each job waits so many times what it cost, to a limit. */
#define SWEEP_INTERVAL_PER_COST 4
#define CLOCK_INTERVAL_PER_COST 50
/* While no sleeper has run lately, and the system's count of runnable threads hints at none. */
#define STEADY_CLOCK_INTERVAL_PER_COST 250
#define LONGEST_CLOCK_DELAY_NS (100 * NS_PER_MS)
#define UPKEEP_INTERVAL_PER_COST 100
#define LONGEST_UPKEEP_DELAY_NS (5 * NS_PER_S)

/* A timer has no jitter. A few percent off, it still drifts past a periodic program. */
uint64_t schedule_timer_period(uint64_t period_ns, uint64_t random)
{
    return period_ns / 1000 * (965 + hash_mix(0, random) % 25);
}

void schedule_init(struct schedule *schedule, enum pace pace, uint64_t period_ns, uint64_t start_ns,
                   uint64_t duration_ns)
{
    *schedule = (struct schedule){
        .pace = pace,
        .period_ns = period_ns,
        .round_period_ns = MAX_OF(period_ns, pace == PACE_TIMERS ? TIMED_ROUND_NS : 1),
        .start_ns = start_ns,
        .end_ns = duration_ns ? start_ns + duration_ns : UINT64_MAX,
        .due_ns = start_ns,
        .round_ns = start_ns,
        .births_noted_ns = start_ns,
        .last_activity_ns = start_ns,
    };
    if (pace == PACE_ONCE) {
        schedule->round_period_ns = ONCE_RETRY_NS;
        schedule->end_ns = start_ns + ONCE_PATIENCE_NS;
    }
}

void schedule_begin_round(struct schedule *schedule, uint64_t now_ns)
{
    schedule->round++;
    schedule->last_round_ns = schedule->round_ns;
    schedule->last_births_noted_ns = schedule->births_noted_ns;
    schedule->round_ns = schedule->births_noted_ns = now_ns;
}

/* Threads that start in a burst make rounds long just when their births need dating. */
bool schedule_notes_births(struct schedule *schedule, uint64_t now_ns)
{
    uint64_t interval_ns = MAX_OF(schedule->period_ns, BUSY_ROUND_NS);
    if (schedule->pace == PACE_ONCE || now_ns < schedule->births_noted_ns + interval_ns)
        return false;
    schedule->births_noted_ns = now_ns;
    return true;
}

uint64_t schedule_next_round(struct schedule *schedule, uint64_t now_ns)
{
    uint64_t period_ns = schedule->round_period_ns;
    uint64_t missed = (now_ns - schedule->due_ns) / period_ns;
    schedule->due_ns += missed * period_ns;
    if (schedule->pace == PACE_TIMERS && now_ns > schedule->last_activity_ns + CALM_AFTER_NS)
        period_ns = MAX_OF(period_ns, CALM_ROUND_NS);
    if (schedule->pace == PACE_TIMERS && now_ns < schedule->last_birth_ns + CALM_AFTER_NS)
        period_ns = MAX_OF(schedule->period_ns, BUSY_ROUND_NS);
    /* Within a quarter of the period either way: enough to fall out of step with any program. */
    schedule->due_ns +=
        period_ns - period_ns / 4 + hash_mix(schedule->start_ns, now_ns) % (period_ns / 2 + 1);
    return schedule->pace == PACE_ROUNDS ? missed : 0;
}

void schedule_wind_down(struct schedule *schedule, uint64_t now_ns)
{
    schedule->end_ns = MIN_OF(schedule->end_ns, now_ns + STRAGGLER_GRACE_NS);
}

/*
 * A first sample after a whole period would never see how threads begin. One that is found running
 * is sampled at once, as a stop would have; a sleeper, at a random point of its next period.
 */
uint64_t schedule_first_tick(const struct schedule *schedule, uint64_t timer_period_ns,
                             uint64_t thread_id, bool is_running)
{
    uint64_t first_ns = is_running ? 0 : hash_mix(thread_id, schedule->round_ns) % timer_period_ns;
    return MIN_OF(MAX_OF(first_ns, LEAST_FIRST_TICK_NS), timer_period_ns);
}

void schedule_restart_looks(const struct schedule *schedule, struct thread_schedule *thread)
{
    thread->asleep_since_ns = schedule->round_ns;
    thread->next_look_ns = thread->seen_unmoved_ns = 0;
    if (thread->set_aside_in)
        thread->set_aside_in->next_sort_ns = 0;
}

bool schedule_sleeper(const struct schedule *schedule, struct thread_schedule *thread,
                      uint64_t unmoved_ns, uint64_t reported_ns)
{
    uint64_t slept_ns = unmoved_ns - thread->asleep_since_ns;
    if (schedule->sleepers * NS_PER_S > CHEAP_LOOKS_PER_SECOND * schedule->round_period_ns)
        thread->next_look_ns =
            unmoved_ns + MIN_OF(slept_ns / SLEEP_PER_LOOK, LONGEST_LOOK_INTERVAL_NS);
    return unmoved_ns >= reported_ns + SLEEP_REPORT_NS;
}

uint64_t schedule_proven_unmoved(const struct process_schedule *process,
                                 const struct thread_schedule *thread)
{
    uint64_t seen_ns = thread->seen_unmoved_ns;
    bool is_proven = thread->next_look_ns < process->next_sort_ns &&
                     seen_ns > process->steady_since_ns &&
                     seen_ns + CLOCK_LAG_NS < process->steady_until_ns &&
                     seen_ns + LONGEST_PROOF_NS > process->steady_until_ns;
    return is_proven ? process->steady_until_ns - CLOCK_LAG_NS : 0;
}

bool schedule_set_aside(struct process_schedule *process, struct thread_schedule *thread)
{
    bool is_far = process->next_sort_ns && thread->next_look_ns >= process->next_sort_ns;
    thread->set_aside_in = is_far ? process : NULL;
    return is_far;
}

bool schedule_is_overdue(const struct schedule *schedule, struct thread_schedule *thread,
                         uint64_t unsampled_cpu_ns)
{
    return ++thread->unsampled_looks >= OVERDUE_LOOKS &&
           unsampled_cpu_ns >= OVERDUE_CPU_NS + 2 * schedule->period_ns;
}

void schedule_count_hold(struct thread_schedule *thread, uint64_t since_ns, uint64_t until_ns)
{
    uint64_t earliest_ns = since_ns - MIN_OF(since_ns, HOLD_LEEWAY_NS);
    uint64_t held_ns = until_ns - since_ns;
    uint64_t rest_ns = (2 * held_ns - MIN_OF(held_ns, USUAL_HOLD_NS)) * TIME_PER_HOLD;
    bool is_long = held_ns > LONG_HOLD_NS;
    bool is_lone = is_long && since_ns >= thread->lone_hold_after_ns;
    if (is_long)
        thread->lone_hold_after_ns = since_ns + rest_ns + LONE_HOLD_INTERVAL_NS;
    if (!is_lone)
        thread->next_stop_ns = MAX_OF(thread->next_stop_ns, earliest_ns) + rest_ns;
}

void schedule_retry_stop(const struct schedule *schedule, struct thread_schedule *thread)
{
    thread->next_stop_ns = schedule->round_ns + STOP_RETRY_NS;
}

bool schedule_is_long_wait(uint64_t wait_ns)
{
    return wait_ns >= LONG_WAIT_NS;
}

bool schedule_poll(const struct schedule *schedule, struct process_schedule *process)
{
    if (schedule->round_ns < process->next_poll_ns)
        return false;
    process->next_poll_ns = schedule->round_ns + POLL_INTERVAL_NS;
    return true;
}

bool schedule_is_lasting(const struct schedule *schedule, uint64_t since_ns)
{
    return schedule->round_ns >= since_ns + LASTING_REFUSAL_NS;
}

size_t schedule_begin_visits(const struct schedule *schedule, struct process_schedule *process,
                             size_t thread_count, bool sweeps)
{
    if (!sweeps && schedule->round_ns < process->next_sort_ns)
        return process->near_count;
    process->next_sort_ns = schedule->round_ns + SORT_INTERVAL_NS;
    return thread_count;
}

bool schedule_reads_clock(const struct schedule *schedule, const struct process_schedule *process)
{
    bool is_steady = process->steady_until_ns == process->clock_read_ns &&
                     process->steady_until_ns > process->steady_since_ns + CALM_AFTER_NS &&
                     process->clock_read_ns > process->sweep_until_ns + CALM_AFTER_NS &&
                     process->clock_read_ns > process->others_rose_ns + CLOCK_LAG_NS;
    uint64_t per_cost = is_steady ? STEADY_CLOCK_INTERVAL_PER_COST : CLOCK_INTERVAL_PER_COST;
    uint64_t delay_ns = MIN_OF(process->clock_cost_ns * per_cost, LONGEST_CLOCK_DELAY_NS);
    return process->skips_sleepers && schedule->round_ns >= process->clock_read_ns + delay_ns;
}

void schedule_count_clock(struct process_schedule *process, uint64_t start_ns, uint64_t end_ns)
{
    process->clock_read_ns = start_ns;
    process->clock_cost_ns = end_ns - start_ns;
}

void schedule_judge_runnable(const struct schedule *schedule, struct process_schedule *process,
                             size_t runnable, size_t known)
{
    size_t others = runnable - MIN_OF(runnable, known);
    if (others > process->runnable_others)
        process->others_rose_ns = schedule->round_ns;
    process->runnable_others = others;
}

bool schedule_sweeps(const struct schedule *schedule, const struct process_schedule *process)
{
    return (process->missing_since_ns || schedule->round_ns < process->sweep_until_ns) &&
           schedule->round_ns >= process->next_sweep_ns;
}

void schedule_count_sweep(struct process_schedule *process, uint64_t start_ns, uint64_t end_ns)
{
    process->next_sweep_ns = start_ns + (end_ns - start_ns) * SWEEP_INTERVAL_PER_COST;
}

void schedule_judge_clock(const struct schedule *schedule, struct process_schedule *process,
                          uint64_t unexplained_ns, bool was_swept)
{
    uint64_t now_ns = schedule->round_ns;
    uint64_t allowed_ns = SWEEP_CPU_NS + (now_ns - process->explained_at_ns) / SWEEP_TIME_PER_CPU;
    if (was_swept)
        process->known_gap_ns = MAX_OF(process->known_gap_ns, unexplained_ns);
    if (unexplained_ns > process->known_gap_ns + allowed_ns)
        process->sweep_until_ns = now_ns + SWEEPING_NS;
    if (unexplained_ns <= process->known_gap_ns)
        process->explained_at_ns = now_ns;
}

void schedule_judge_gap(struct process_schedule *process, uint64_t gap_ns)
{
    /* The gap comes back when a look finds the thread that ran. If it has not by now, it won't. */
    if (gap_ns != process->steady_gap_ns &&
        process->clock_read_ns > process->steady_until_ns + LONGEST_LOOK_INTERVAL_NS) {
        process->steady_gap_ns = gap_ns;
        process->steady_since_ns = process->clock_read_ns;
    }
    if (gap_ns == process->steady_gap_ns)
        process->steady_until_ns = process->clock_read_ns;
}

void schedule_judge_count(const struct schedule *schedule, struct process_schedule *process,
                          size_t counted, size_t known)
{
    /* Where counts can be had, none means that the whole process is gone. */
    process->has_thread_count |= counted && counted != SIZE_MAX;
    if (!process->has_thread_count || counted >= known)
        process->missing_since_ns = 0;
    else if (!process->missing_since_ns)
        process->missing_since_ns = schedule->last_round_ns;
}

/*
 * Births and exits are both put at the round before the one that finds them, so the errors cancel
 * on average. Where a long round has noted births, exits move later by as much as those do on
 * average. The probe knows exits exactly, and births are then put half-way.
 */
uint64_t schedule_time_of_birth(const struct schedule *schedule, uint64_t after_ns, uint64_t by_ns)
{
    uint64_t earliest_ns = MAX_OF(after_ns, schedule->last_round_ns);
    uint64_t latest_ns = MAX_OF(by_ns ? by_ns : schedule->round_ns, earliest_ns);
    bool is_half_way = schedule->pace == PACE_TIMERS && schedule->round > 1;
    return is_half_way ? (earliest_ns + latest_ns) / 2 : earliest_ns;
}

uint64_t schedule_time_of_exit(const struct schedule *schedule,
                               const struct process_schedule *process, uint64_t looked_ns,
                               uint64_t noted_ns)
{
    /* A thread can still be looked at for a moment after its exit was noted. */
    if (noted_ns && noted_ns + schedule->round_period_ns >= looked_ns)
        return noted_ns;
    return process->missing_since_ns
               ? MAX_OF(process->missing_since_ns, looked_ns)
               : (schedule->last_round_ns + schedule->last_births_noted_ns) / 2;
}

/* Names are set soon after a thread or an interpreter starts, and seldom later. */
void schedule_expect_names(const struct schedule *schedule, struct process_schedule *process)
{
    process->upkeep_interval_ns = schedule->period_ns / 2;
    process->next_upkeep_ns = 0;
}

bool schedule_upkeep_is_due(const struct schedule *schedule, const struct process_schedule *process,
                            bool is_urgent)
{
    return process->has_moved && (is_urgent || schedule->round_ns >= process->next_upkeep_ns) &&
           schedule->round_ns >= process->upkeep_allowed_ns;
}

/* Writable code, as JIT compilers make it, escapes the quick test for changed mappings. */
bool schedule_mappings_are_old(const struct schedule *schedule, uint64_t read_ns)
{
    return schedule->round_ns > read_ns + LONGEST_UPKEEP_INTERVAL_NS;
}

void schedule_count_upkeep(struct process_schedule *process, size_t thread_count, uint64_t start_ns,
                           uint64_t end_ns)
{
    if (thread_count > MANY_THREADS)
        process->upkeep_interval_ns = thread_count * UPKEEP_INTERVAL_PER_THREAD_NS;
    process->has_moved = false;
    process->next_upkeep_ns = end_ns + process->upkeep_interval_ns;
    /* A single slow one may only have lost its core. */
    uint64_t cost_ns = MIN_OF(end_ns - start_ns, process->upkeep_cost_ns);
    process->upkeep_cost_ns = end_ns - start_ns;
    process->upkeep_allowed_ns =
        end_ns + MIN_OF(cost_ns * UPKEEP_INTERVAL_PER_COST, LONGEST_UPKEEP_DELAY_NS);
    process->upkeep_interval_ns =
        MIN_OF(process->upkeep_interval_ns * 2, LONGEST_UPKEEP_INTERVAL_NS);
}
