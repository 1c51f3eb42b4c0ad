/*
 * All accounting of time. The ledger is told what the kernel's counters read and when samples were
 * taken, and writes the events that carry time. It keeps three rules:
 *
 * - A thread's wall time never exceeds its life so far, and in the end equals it.
 * - CPU time adds up to the kernel's account of the process, and of the whole process tree.
 * - Waiting for a core is a part of the wall time, and throttling is a part of that waiting.
 */
#pragma once

#include "recorder/event.h"

struct ledger {
    struct buffer *events; /* Borrowed. */
    uint64_t period_ns;
    uint64_t timer_period_ns; /* For the threads that have a CPU timer. */
    bool records_idle;
    bool is_instant;       /* No time is recorded, and each snapshot stands for one period. */
    uint64_t total_cpu_ns; /* Reported, or left out on purpose. */
    uint64_t past_cpu_ns;  /* What the process tree had used before the recording. */
};

struct process_account {
    uint64_t id;           /* In events; 0 while no program of it is announced. */
    uint64_t clock_ns;     /* Its CPU clock. The sampler sets this and the next as it reads them. */
    uint64_t throttled_ns; /* For how long its CPU quota has held it back. */
    uint64_t explained_ns; /* The part of the clock that its threads' counters have shown. */
    uint64_t early_ns;     /* Used while attaching. Its threads' counters may never show this. */
    bool is_paused;        /* Time that passes is left out. */
};

struct thread_account {
    uint64_t id; /* In events; 0 while it is not announced. */
    struct process_account *process;
    bool has_timer; /* It is sampled after each timer period on a core, and in rounds if asleep. */

    /* The last look. */
    uint64_t looked_ns;
    uint64_t cpu_ns;
    uint64_t queued_ns;
    uint64_t throttled_ns;
    uint64_t awake_by_ns; /* Since its last snapshot, the counters show it awake by this time. */
    bool was_asleep;
    uint64_t read_by_ns;
    uint64_t ticks_since_look;

    /* What is not reported yet. */
    uint64_t until_ns;     /* Wall time after this is not counted yet, */
    uint64_t owed_wall_ns; /* and this much of what was counted is in no event. */
    uint64_t owed_cpu_ns;
    uint64_t ticks;              /* Of its timer, since its last snapshot. */
    uint64_t owed_ticks_ns;      /* The wall time that running snapshots are owed for ticks. */
    uint64_t owed_run_wait_ns;   /* Waits for a core, for its next snapshots. */
    uint64_t owed_sleep_wait_ns; /* With a timer: those next to a sleep, for sleeping snapshots. */
    uint64_t owed_throttled_ns;
    uint64_t small_waits_ns; /* Too little so far for a row of their own. */
};

/* A thread's counters, for all its life. */
struct reading {
    uint64_t time_ns;
    uint64_t cpu_ns;
    uint64_t queued_ns;
    bool is_asleep;
    uint64_t read_by_ns; /* The counters were read no later than this. */
};

/* Leaves out what the process's clock shows beyond its threads' gains, and its children's past. */
void ledger_skip_past(struct ledger *ledger, struct process_account *process, uint64_t children_ns);

/*
 * Once its threads have had their first looks, and the clock was read again. What they used before
 * those looks is on the clock, and must not pass for the work of threads that were never seen.
 */
void ledger_end_attach(struct process_account *process);

/* Starts the thread's life at `start_ns`. Its counters count from `past`. */
void ledger_open(struct thread_account *account, struct process_account *process, uint64_t start_ns,
                 const struct reading *past);

/* Its events carry this id, until ledger_end_thread. */
void ledger_announce(struct thread_account *account, uint64_t id);

/* True if it used more CPU time than has passed: read the clock, and call ledger_check_exec. */
bool ledger_observe(struct thread_account *account, const struct reading *reading);

/*
 * A thread that calls exec takes over the id of the first thread, and brings along counters that
 * were reported already. If the process's clock, just read, shows that, this cancels the gain.
 */
void ledger_check_exec(struct thread_account *first, uint64_t clock_ns);

/* CPU time on the process's clock that no look at a thread has found. */
uint64_t ledger_unexplained(const struct process_account *process);

/* Forgets that time until the clock is next read, so that the program that ends now gets none. */
void ledger_defer_unexplained(struct process_account *process);

/* Its timer starts or stops. No timer sample speaks for a long run before `now_ns`. */
void ledger_set_timer(struct ledger *ledger, struct thread_account *account, bool has_timer,
                      bool is_running, uint64_t now_ns);

/* Counts ticks of its timer, the last at `time_ns`, whether or not that gave a snapshot. */
void ledger_tick(struct thread_account *account, uint64_t count, uint64_t time_ns);

/* Its counters are gone. Takes its CPU time since the last look from its ticks instead. */
void ledger_observe_exit(const struct ledger *ledger, struct thread_account *account);

/* Fills in the snapshot's thread and times, and sends it. `round_ns` is this round's length. */
void ledger_snapshot(struct ledger *ledger, struct thread_account *account, uint64_t time_ns,
                     uint64_t round_ns, const struct snapshot_event *snapshot);

/* It slept on in its last stack until then, or until it woke if that was sooner. */
void ledger_sleep(struct ledger *ledger, struct thread_account *account, uint64_t until_ns);

/* Reports its time until then as belonging to no stack. */
void ledger_write_off(struct ledger *ledger, struct thread_account *account, uint64_t until_ns);

/* Leaves out its time until then, as during a pause. */
void ledger_discard(struct ledger *ledger, struct thread_account *account, uint64_t until_ns);

/* Gives the rest of its time to its last stack, and ends it. It may be announced again. */
void ledger_end_thread(struct ledger *ledger, struct thread_account *account, uint64_t end_ns,
                       bool is_asleep);

/*
 * After its threads. For the last process, `tree_cpu_ns` is what the kernel charged to all of them
 * and their children, and this one gets what is missing from that. Otherwise it is 0.
 */
void ledger_end_process(struct ledger *ledger, struct process_account *process, uint64_t end_ns,
                        uint64_t tree_cpu_ns);
