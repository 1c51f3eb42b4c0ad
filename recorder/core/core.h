/*
 * The part of the sampler that decides. It is told what was seen and when, and it calls no system
 * and reads no clock. The state of a thread or a process changes only through the tables in core.c.
 */
#pragma once

#include "recorder/core/ledger.h"
#include "recorder/core/schedule.h"

enum thread_state {
    THREAD_NEW,    /* The writer does not know it, since it does not know its program. */
    THREAD_AWAKE,  /* Its time goes to its next snapshot. */
    THREAD_ASLEEP, /* Its time goes to its last snapshot, in whose stack it still sleeps. */
    THREAD_HIDDEN, /* It runs and yields no snapshots, so its time goes to no stack. */
    THREAD_DONE,   /* It has the one snapshot that was wanted. */
    THREAD_GONE,
    THREAD_STATE_COUNT,
};

enum thread_input {
    ON_ANNOUNCED,
    ON_UNMOVED,  /* A look found that it has not run since its snapshot. */
    ON_MOVED,    /* Or that it has, or its last snapshot no longer stands for it. */
    ON_OVERDUE,  /* It has run for long without a snapshot. */
    ON_SAMPLED,  /* A snapshot was taken, */
    ON_PARKED,   /* or one of a sleeper, which holds until it moves. */
    ON_FINISHED, /* No more snapshots of it are wanted. */
    ON_REPLACED, /* Its program has ended, in an exec or with the recording. */
    ON_EXITED,
    THREAD_INPUT_COUNT,
};

enum process_state {
    PROCESS_STARTING, /* Its program has not been read: it is between two, or we are refused. */
    PROCESS_RECORDING,
    PROCESS_PAUSED,   /* At the program's own request. */
    PROCESS_DOUBTFUL, /* Its memory no longer shows the program that we know. */
    PROCESS_DOUBTFUL_PAUSED,
    PROCESS_STATE_COUNT,
};

enum process_input {
    ON_NEW_PROGRAM,  /* Its program was read, and is not the one that we knew, */
    ON_SAME_PROGRAM, /* or it is. */
    ON_MISMATCH,     /* The checksum of the program's memory has failed. */
    ON_PAUSE,
    ON_RESUME,
    ON_END, /* Of the process or of the recording. */
    PROCESS_INPUT_COUNT,
};

/* What the sampler is to do for a process, in this order. */
enum process_duty {
    DUTY_END_PROGRAM = 1,   /* End its threads, and call core_end_program. */
    DUTY_BEGIN_PROGRAM = 2, /* Call core_begin_program, and announce it and its threads. */
    DUTY_SWITCH = 4,        /* Have its threads taken anew, and call core_switch. */
};

struct core {
    struct ledger ledger;
    struct schedule schedule;
    uint64_t last_thread_id;
    uint64_t last_process_id;
};

/* A zeroed one is starting. */
struct core_process {
    enum process_state state;
    struct process_account account;
    struct process_schedule schedule;
};

/* Zeroed, with its account opened, it is new. */
struct core_thread {
    enum thread_state state;
    struct thread_schedule schedule; /* Beside the state: each round reads both, of every thread. */
    struct thread_account account;
};

/*
 * Makes the move, and does the accounting that goes with it. `snapshot` is for ON_SAMPLED and
 * ON_PARKED. False if the input means nothing in the thread's state, and was ignored.
 */
bool core_step_thread(struct core *core, struct core_thread *thread, enum thread_input input,
                      uint64_t time_ns, const struct snapshot_event *snapshot);

/* Makes the move. Returns bits of enum process_duty. */
unsigned core_step_process(struct core_process *process, enum process_input input);

/* Whether snapshots of it can be read. */
static inline bool core_knows_program(const struct core_process *process)
{
    return process->state == PROCESS_RECORDING || process->state == PROCESS_PAUSED;
}

void core_begin_program(struct core *core, struct core_process *process);

/* `tree_cpu_ns` is as for ledger_end_process. */
void core_end_program(struct core *core, struct core_process *process, uint64_t end_ns,
                      uint64_t tree_cpu_ns);

/* Starts or stops counting its time, as its state now says. */
void core_switch(struct core_process *process);
