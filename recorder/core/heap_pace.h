/* How often allocations are sampled. The constants are in heap_pace.c. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed at first. There is one for all processes, since one sampler serves them all. */
struct heap_pace {
    uint64_t debt_ns; /* What the samples have cost beyond their share of the time. */
    uint64_t paid_ns; /* When the debt was last brought up to date. */
};

/* Counts a sample, for which this much of the stack and so many Python frames were copied. */
void heap_pace_count(struct heap_pace *pace, size_t stack_bytes, size_t python_frames);

/* A process's resident size has risen from its old peak to a new one. */
void heap_pace_grow(struct heap_pace *pace, uint64_t old_bytes, uint64_t new_bytes);

/* The mean bytes between two samples from now on, where the samples that live stand for so many. */
uint64_t heap_pace_interval(struct heap_pace *pace, uint64_t now_ns, uint64_t live_bytes);
