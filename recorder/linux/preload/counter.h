/*
 * Counts each thread's bytes, samples allocations at random, and knows the sampled blocks again
 * when they are freed. What every allocation runs is inline here.
 */
#pragma once

#include "recorder/linux/preload/handover.h"

#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

#define COUNTER_BUCKETS (1U << 15)

#pragma GCC visibility push(hidden)

struct counter {
    int64_t bytes_left;   /* Until the next look at the board. */
    int64_t bytes_beyond; /* From there until the next sample. */
    uint64_t interval;    /* With which those were drawn; 0 if they were not. */
    unsigned depth;       /* Of allocators that call each other. Only the outermost counts. */
};

extern __thread struct counter counter __attribute__((tls_model("initial-exec")));

/* For each bucket of sampled addresses, a bit for each place that is in use. */
extern _Atomic uint8_t counter_places[COUNTER_BUCKETS];

/* For an allocation that has used up `bytes_left`. Returns `block`. */
void *counter_sample(void *block, size_t size, enum heap_allocator allocator);

/* Before a block is freed, while no other thread can get its address. */
void counter_forget(const void *block);

/* Mappings can be given back in parts, so it is rec that keeps their ranges. */
void counter_unmap(const void *start, size_t size);

#pragma GCC visibility pop

/* Neighbours in memory are neighbours here, which spares the cache. */
INLINE size_t bucket_of(const void *block)
{
    return (((uintptr_t)block ^ (uintptr_t)block >> 15) >> 4) % COUNTER_BUCKETS;
}

INLINE bool may_be_sampled(const void *block)
{
    return UNLIKELY(atomic_load_explicit(&counter_places[bucket_of(block)], memory_order_relaxed));
}

INLINE void before_free(const void *block)
{
    if (may_be_sampled(block))
        counter_forget(block);
}

/* Each call of a real allocator stands between these two. `old` is the block that it resizes. */
INLINE void enter(const void *old)
{
    if (old)
        before_free(old);
    counter.depth++;
}

INLINE void *leave(void *block, size_t size, enum heap_allocator allocator)
{
    if (--counter.depth || !block)
        return block;
    counter.bytes_left -= (int64_t)size;
    return UNLIKELY(counter.bytes_left < 0) ? counter_sample(block, size, allocator) : block;
}
