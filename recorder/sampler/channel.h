/*
 * The memory that the sampler and the writer share: a ring that carries the events as a stream of
 * bytes, and the few things that they tell each other outside it. Neither side ever waits on it.
 */
#pragma once

#include <stdatomic.h>

#include "recorder/os.h"

#define CHANNEL_RING_SIZE (1U << 20)
#define CHANNEL_STACK_ROOTS 1024U

enum channel_phase {
    PHASE_STARTING,
    PHASE_FAILED, /* To start. */
    PHASE_RECORDING,
    PHASE_RECORDED, /* Every event is in the ring. */
    PHASE_ENDED,    /* And the command, if any, has ended. */
};

struct sampler_counters {
    uint64_t rounds;   /* Times that the threads were looked at. */
    uint64_t late;     /* Rounds missed, because the sampler was busy or had no core. */
    uint64_t lost;     /* Rounds or samples missed, for want of room to put them. */
    uint64_t torn;     /* Snapshots dropped, because the Python frames were being changed. */
    uint64_t spared;   /* Samples left out, to leave a thread three quarters of its time. */
    uint64_t unusable; /* Samples of the probe that lacked something, or came too late to check. */
    uint64_t task_readings;
    uint64_t torn_tasks; /* Those that were dropped, because the task moved meanwhile. */
    uint64_t copies;     /* By the probe, other than those that a stop had to replace. */
    uint64_t stops;
    uint64_t unrepaired; /* System calls that a stop may have cut short for good. */
    uint64_t held_ns;    /* In all the stops. */
    uint64_t longest_hold_ns;
    uint64_t allocations;      /* That were sampled. */
    uint64_t lost_allocations; /* Samples of allocations, or their frees, that were dropped. */
};

struct channel {
    /* The sampler fills in what a phase brings before it sets the phase. */
    _Atomic enum channel_phase phase;
    char failure[1024];
    int failure_status;
    char capture[8];
    uint64_t start_ns;
    uint64_t end_ns;
    struct sampler_counters counters;
    struct os_exit exit;

    /* From the writer: where a thread's stack ends, tagged with its id. They are only hints. */
    _Atomic uint64_t stack_roots[CHANNEL_STACK_ROOTS];
    /* Likewise: the id of a process whose mappings are worth reading again, or 0. */
    _Atomic uint64_t process_with_unknown_code;

    _Alignas(64) _Atomic uint64_t sent;
    _Alignas(64) _Atomic uint64_t received;
    _Alignas(64) uint8_t ring[CHANNEL_RING_SIZE];
};

/* Moves as much as fits from the front of `outbox`. True if the writer should be woken for it. */
bool channel_send(struct channel *channel, struct buffer *outbox);

/* Appends what has been sent. Returns how much that was. */
size_t channel_receive(struct channel *channel, struct buffer *inbox);

void channel_set_stack_root(struct channel *channel, uint64_t thread, uint64_t address);

/* 0 if there is none. */
uint64_t channel_stack_root(struct channel *channel, uint64_t thread);
