/* What the simulated program does, and how it is recorded. */
#pragma once

#include "recorder/sampler/sampler.h"

enum step_kind {
    STEP_COMPUTE, /* For `us` of CPU time. */
    STEP_NAP,     /* clock_nanosleep, which resumes through restart_syscall. */
    STEP_POLL,    /* epoll_wait until its time-out. It fails with EINTR after a stop. */
    STEP_READ,    /* Of data that comes after `us`. It restarts by itself. */
    STEP_WRITE,   /* Of three times what its pipe holds. The reader takes `us` each time. */
    STEP_SEND,    /* The same by writev, to a socket. */
    STEP_THREAD,  /* Starts `script`. */
    STEP_FORK,    /* Likewise, in a process that lives for `us`. */
    STEP_EXEC,    /* Likewise, and its process lives for at least `us` more. */
    STEP_EXIT,    /* Of this thread. */
    STEP_REPEAT,  /* The script, from its step number `us`. */
};

#define MOST_STEPS 16U

/* The least time between rounds under bpf, unless threads are being started. */
#define BPF_ROUND_MS 5U

struct step {
    enum step_kind kind;
    uint32_t us;
    const struct step *script;
};

struct scenario {
    const char *name;
    const struct step *script;       /* Of the first thread. */
    unsigned extra_threads;          /* These exist from the start, */
    const struct step *extra_script; /* and follow this. */
    uint32_t life_us;                /* Of the first process. */

    struct sampler_options options; /* Without a command, it attaches. */

    uint32_t start_us;     /* Shifts the clock, and with it the sampler's jitter. */
    uint32_t tick_us;      /* A running thread's CPU time is shown only up to the last tick. */
    uint32_t crowding;     /* After each time slice, a thread waits for so many. */
    uint32_t read_us;      /* What each read of the program's memory costs beyond a plain call. */
    unsigned most_threads; /* Starting more fails quietly. 0 for no limit. */
    bool has_one_core;     /* So the sampler is told. */
};

/* Small ones, whose every call is disturbed. The list ends with one that has no name. */
extern const struct scenario swept_scenarios[];

/* Holds its own scripts, so it must not be moved. */
struct random_scenario {
    struct scenario scenario;
    struct step scripts[4][MOST_STEPS];
};

void scenario_generate(uint64_t *random, struct random_scenario *generated);

/* A number below `limit`. The same state gives the same numbers on every machine. */
uint32_t random_below(uint64_t *random, uint32_t limit);

/* For options.command. */
extern char *const scenario_command[];

/* Computes for ever. */
extern const struct step busy_script[];
