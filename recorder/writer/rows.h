/*
 * Turns the times that the sampler reports into sample rows, so that every nanosecond is written
 * once.
 *
 * Wall time goes to a row as it comes, and a sleeper's row grows until the flush. The kernel counts
 * CPU time in ticks, so a snapshot's own figure is noise: at each flush a thread's CPU time is
 * shared among its running snapshots instead.
 */
#pragma once

#include "recorder/writer/epoch.h"

/* What a thread was seen doing. The ids are those of the current epoch. */
struct activity {
    uint32_t stack; /* 0 if it was never seen. */
    uint32_t tag_set;
    uint32_t state;
};

/* One thread's time. Zeroed but for its id, it is ready. */
struct account {
    uint64_t thread_id;
    uint64_t time_ns; /* Of its latest event. */
    uint64_t wall_ns; /* In no row yet. */
    uint64_t cpu_ns;  /* Likewise. */
    uint64_t claims;  /* Of its rows in the batch. */
    size_t span;      /* Its last row in the batch + 1, if that may grow. */
    bool is_open;     /* It is listed in `open`. */
    bool has_rows;
    struct activity last;
    struct activity last_running;
};

struct claim {
    struct account *account;
    size_t row;
    uint64_t weight;
};

struct rows {
    struct epoch *epoch;           /* Borrowed. */
    VECTOR(struct account *) open; /* Borrowed until they are settled. */
    VECTOR(struct claim) claims;
};

void rows_deinit(struct rows *rows);

void rows_add_snapshot(struct rows *rows, struct account *account, uint64_t time_ns,
                       const struct snapshot_event *snapshot, struct activity activity);

/* Time that passed without a snapshot. The last activity stands for it. */
void rows_add_time(struct rows *rows, struct account *account, uint64_t time_ns, uint64_t wall_ns,
                   uint64_t cpu_ns, struct core_wait wait);

/* Time that no stack may stand for. */
void rows_add_unsampled(struct rows *rows, struct account *account, uint64_t time_ns,
                        uint64_t wall_ns, uint64_t cpu_ns, struct core_wait wait);

/* Gives out the CPU time, before the batch is sealed. A thread never seen running keeps its own. */
void rows_settle(struct rows *rows);

/* After settling, when the thread or the file ends: writes what is left as [unsampled]. */
void rows_write_off(struct rows *rows, struct account *account);

/* Moves a settled account from an earlier epoch into the current one. */
void rows_carry(struct rows *rows, struct account *account, const struct epoch *earlier);
