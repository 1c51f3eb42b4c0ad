/* What the sampler and the probe in the kernel tell each other. Integers only, for BPF. */
#pragma once

#include "recorder/arch/arch.h"
#include "recorder/python/route.h"
#include "recorder/space/range.h"

#define PROBE_MAX_THREADS 2048U
#define PROBE_MAX_RANGES 24U
#define PROBE_MAX_PIECE 16384U /* A chunk of CPython's frames. */
#define PROBE_MAX_KERNEL_FRAMES 64U

/* A sample that needs more than this is marked as too deep. */
#define PROBE_MAX_DATA (192U << 10)

/* What to copy of one thread. The sampler changes it at any time: it is only advice. */
struct probe_orders {
    uint64_t thread_id;
    uint64_t stack_top;      /* Copy up to here; 0 if it is not known yet. */
    uint64_t thread_pointer; /* Its pthread_t, or 0. */
    uint32_t copies_stack;
    /*
     * While the timer has its first, short period, only one tick in this many is a sample, and each
     * sample wakes the sampler. Afterwards 0.
     */
    uint16_t early_ticks_per_sample;
    uint16_t early_ticks;
    /* The probe's own, for rationing its work. */
    uint64_t debt_ns; /* The CPU time that the thread is yet to have, for its samples so far. */
    uint32_t spared_ticks;
    uint32_t lost_ticks;        /* Of samples that found no room. The next one stands for them. */
    uint64_t too_deep_until_ns; /* Samples before this are taken to be too deep, untried. */
    struct memory_range ranges[PROBE_MAX_RANGES]; /* Copied every time, up to one of size 0. */
    struct python_route python;
};

/*
 * Followed by the kernel's frames, the native stack, and then pieces of memory: each a memory_range
 * and its bytes. All of these are padded to 8 bytes.
 */
struct probe_sample {
    uint64_t thread_id;
    uint64_t time_ns;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_address;
    uint32_t stack_size;
    uint32_t kernel_size;
    uint32_t is_too_deep;
    uint32_t ticks;        /* Of the timer, since the last sample that found room. */
    uint32_t spared_ticks; /* Those of them that were left out on purpose, just before this one. */
};
