/*
 * When things are done: rounds, looks at sleepers, stops, and reads of what changes slowly. Every
 * tuning constant of the sampler's pace is in schedule.c, with its reason. A round is one pass over
 * all threads, and "now" is the start of the current round unless a time is passed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pace {
    PACE_ROUNDS, /* Rounds take the samples. */
    PACE_TIMERS, /* Timers sample running threads. Rounds find threads and take sleepers. */
    PACE_ONCE,   /* Rounds are retries, until each thread has its one sample. */
};

struct schedule {
    enum pace pace;
    uint64_t period_ns;
    uint64_t round_period_ns;
    uint64_t start_ns;
    uint64_t end_ns; /* UINT64_MAX if there is none. */

    uint64_t due_ns; /* Of the next round. */
    uint64_t round;  /* Its number, from 1. */
    uint64_t round_ns;
    uint64_t last_round_ns;
    uint64_t births_noted_ns;      /* Last in this round, or else its start. */
    uint64_t last_births_noted_ns; /* The same of the last round. */
    size_t sleepers;               /* In the last round. */
    uint64_t last_activity_ns; /* The last round that found something that timers do not cover. */
    uint64_t last_birth_ns;    /* The last, other than the first, that found a new thread. */
};

/* Zeroed at first. */
struct thread_schedule {
    uint64_t asleep_since_ns;
    uint64_t next_look_ns;
    uint64_t seen_unmoved_ns; /* The time of its last look, if that found it unmoved; else 0. */
    struct process_schedule *set_aside_in; /* Null unless rounds pass it by. */
    uint64_t next_stop_ns;       /* No sooner: it is held for a quarter of the time at most. */
    uint64_t lone_hold_after_ns; /* From then on, one long hold does not put off the next stop. */
    unsigned unsampled_looks;    /* That found it running, since its last snapshot. */
};

/* Zeroed at first. */
struct process_schedule {
    uint64_t next_poll_ns;

    /* Long sleepers are looked at seldom, unless there is cause for a sweep: a look at all. */
    bool skips_sleepers;
    uint64_t known_gap_ns;    /* Unexplained CPU time that no sweep finds: threads' last moments. */
    uint64_t explained_at_ns; /* When there was last no other. */
    uint64_t sweep_until_ns;
    uint64_t next_sweep_ns;
    bool has_thread_count;
    uint64_t missing_since_ns; /* When the kernel last had all the known threads; 0 if it has. */

    /* Rounds visit only the first so many threads, until it is time to sort them all again. */
    size_t near_count;
    uint64_t
        next_sort_ns; /* 0 once a thread has come or gone, or one that was set aside has woken. */

    /* The clock, less the threads' counters, had the same value at both of these times. */
    uint64_t steady_gap_ns;
    uint64_t steady_since_ns;
    uint64_t steady_until_ns;
    uint64_t clock_read_ns;
    uint64_t clock_cost_ns;

    size_t runnable_others; /* In the whole system, beside this process's known runners. */
    uint64_t others_rose_ns;

    bool has_moved; /* Since the last upkeep. */
    uint64_t next_upkeep_ns;
    uint64_t upkeep_interval_ns;
    uint64_t upkeep_cost_ns;    /* Of the last one. */
    uint64_t upkeep_allowed_ns; /* Not sooner than this, given what the last two cost. */
};

/* The period for CPU timers, given any random number. */
uint64_t schedule_timer_period(uint64_t period_ns, uint64_t random);

/* `duration_ns` is 0 for no limit. */
void schedule_init(struct schedule *schedule, enum pace pace, uint64_t period_ns, uint64_t start_ns,
                   uint64_t duration_ns);

void schedule_begin_round(struct schedule *schedule, uint64_t now_ns);

/* Sets due_ns, after a round that was begun or left out at `now_ns`. Returns the samples missed. */
uint64_t schedule_next_round(struct schedule *schedule, uint64_t now_ns);

/* Whether this round has gone on for so long that it should note now which threads exist. */
bool schedule_notes_births(struct schedule *schedule, uint64_t now_ns);

/* The command has ended, and some of its children have not. */
void schedule_wind_down(struct schedule *schedule, uint64_t now_ns);

/* Threads */

/* The CPU time after which a new timer first fires. */
uint64_t schedule_first_tick(const struct schedule *schedule, uint64_t timer_period_ns,
                             uint64_t thread_id, bool is_running);

/* It has fallen asleep, woken or ended. */
void schedule_restart_looks(const struct schedule *schedule, struct thread_schedule *thread);

/*
 * Plans the next look at a sleeper that had not moved by `unmoved_ns`. True if its time since
 * `reported_ns` is due.
 */
bool schedule_sleeper(const struct schedule *schedule, struct thread_schedule *thread,
                      uint64_t unmoved_ns, uint64_t reported_ns);

/* For a sleeper whose look is near: a time by which the clock shows that it had not moved, or 0. */
uint64_t schedule_proven_unmoved(const struct process_schedule *process,
                                 const struct thread_schedule *thread);

/* Whether its next look is so far off that rounds may pass it by until the next sorting. */
bool schedule_set_aside(struct process_schedule *process, struct thread_schedule *thread);

/* Counts a look that found it running. True if it has run for too long without a sample. */
bool schedule_is_overdue(const struct schedule *schedule, struct thread_schedule *thread,
                         uint64_t unsampled_cpu_ns);

void schedule_count_hold(struct thread_schedule *thread, uint64_t since_ns, uint64_t until_ns);
void schedule_retry_stop(const struct schedule *schedule, struct thread_schedule *thread);

/* Whether a wait for a core is long enough to be worth a system call that says more about it. */
bool schedule_is_long_wait(uint64_t wait_ns);

/* Processes */

/* Whether to ask it now if it has paused or changed its tags. */
bool schedule_poll(const struct schedule *schedule, struct process_schedule *process);

/* Whether a refusal that began then has lasted long enough to tell the user. */
bool schedule_is_lasting(const struct schedule *schedule, uint64_t since_ns);

/* How many of its threads, from the first, this round visits. If it is all, it sorts them. */
size_t schedule_begin_visits(const struct schedule *schedule, struct process_schedule *process,
                             size_t thread_count, bool sweeps);

bool schedule_reads_clock(const struct schedule *schedule, const struct process_schedule *process);
void schedule_count_clock(struct process_schedule *process, uint64_t start_ns, uint64_t end_ns);

bool schedule_sweeps(const struct schedule *schedule, const struct process_schedule *process);
void schedule_count_sweep(struct process_schedule *process, uint64_t start_ns, uint64_t end_ns);

/* After the looks, given the CPU time that they left unexplained on a clock read before them. */
void schedule_judge_clock(const struct schedule *schedule, struct process_schedule *process,
                          uint64_t unexplained_ns, bool was_swept);

/* Likewise, given the exact difference, which wraps around. Only for a clock that misses no run. */
void schedule_judge_gap(struct process_schedule *process, uint64_t gap_ns);

/* Likewise, given how many threads the system can run, and how many of those we know here. */
void schedule_judge_runnable(const struct schedule *schedule, struct process_schedule *process,
                             size_t runnable, size_t known);

/* Likewise, given the kernel's count of threads (0: unknown, SIZE_MAX: not read) and ours. */
void schedule_judge_count(const struct schedule *schedule, struct process_schedule *process,
                          size_t counted, size_t known);

/*
 * Best guesses, for a thread that is found new or gone. It was born between `after_ns` and `by_ns`,
 * and last looked at at `looked_ns`. The probe noted the exit of a thread with its id at
 * `noted_ns`. A time that is not known is 0.
 */
uint64_t schedule_time_of_birth(const struct schedule *schedule, uint64_t after_ns, uint64_t by_ns);
uint64_t schedule_time_of_exit(const struct schedule *schedule,
                               const struct process_schedule *process, uint64_t looked_ns,
                               uint64_t noted_ns);

/* Upkeep reads what changes slowly: names, the CPU clock and perhaps the mappings. */
void schedule_expect_names(const struct schedule *schedule, struct process_schedule *process);
bool schedule_upkeep_is_due(const struct schedule *schedule, const struct process_schedule *process,
                            bool is_urgent);
bool schedule_mappings_are_old(const struct schedule *schedule, uint64_t read_ns);
void schedule_count_upkeep(struct process_schedule *process, size_t thread_count, uint64_t start_ns,
                           uint64_t end_ns);
