#include "recorder/linux/preload/counter.h"

/* A thread looks at the board at least this often: for a new interval, or for a first one. */
#define MOST_BYTES_UNCHECKED (4 << 20)
#define QUIET_BYTES (64 << 10)

#define BUCKET_PLACES 4U
#define LN_2 UINT64_C(0xb17217f8) /* With 32 bits after the point. */

__thread struct counter counter __attribute__((tls_model("initial-exec")));
_Atomic uint8_t counter_places[COUNTER_BUCKETS];

static const void *_Atomic sampled[COUNTER_BUCKETS][BUCKET_PLACES];
static _Atomic bool has_sampled_mapping;

void counter_unmap(const void *start, size_t size)
{
    if (has_sampled_mapping)
        handover_report(HEAP_UNMAPPED, start, size);
}

void counter_forget(const void *block)
{
    size_t bucket = bucket_of(block);
    for (unsigned place = 0; block && place < BUCKET_PLACES; place++) {
        if (sampled[bucket][place] == block) {
            sampled[bucket][place] = NULL;
            counter_places[bucket] &= ~(1U << place);
            handover_report(HEAP_FREED, block, 0);
        }
    }
}

static bool remember(const void *block)
{
    size_t bucket = bucket_of(block);
    counter_forget(block); /* The last one here may have been freed in a way that we do not see. */
    for (unsigned place = 0; place < BUCKET_PLACES; place++) {
        if (!(atomic_fetch_or(&counter_places[bucket], 1U << place) & 1U << place)) {
            sampled[bucket][place] = block;
            return true;
        }
    }
    handover_count_loss();
    return false;
}

/*
 * The distance to the next sample is exponential: -ln(u) for a uniform u. Floating point would set
 * the program's exception flags, or trap. So each squaring gives one more bit of -log2(u).
 */
static int64_t draw_distance(uint64_t interval)
{
    uint64_t bits = handover_random() | 1;
    int halvings = __builtin_clzll(bits);
    uint64_t rest = bits << halvings >> 32; /* From 1 to 2, with 31 bits after the point. */
    uint64_t logarithm = (uint64_t)(halvings + 1) << 32;
    for (uint64_t bit = UINT64_C(1) << 31; bit; bit >>= 1) {
        rest = rest * rest >> 31;
        if (rest >> 32) {
            rest >>= 1;
            logarithm -= bit;
        }
    }
    return (int64_t)(__extension__(unsigned __int128) logarithm * LN_2 * interval >> 64);
}

/* The distance has no memory, so it may be drawn anew at any time, with another interval. */
void *counter_sample(void *block, size_t size, enum heap_allocator allocator)
{
    counter.depth++;
    uint64_t interval = handover_interval();
    if (interval && !counter.interval) {
        counter.interval = interval;
        counter.bytes_beyond = draw_distance(interval);
    }
    if (interval && -counter.bytes_left > counter.bytes_beyond &&
        (allocator == HEAP_MMAP ? (has_sampled_mapping = true) : remember(block)))
        handover_sample(&(struct heap_message){.kind = HEAP_SAMPLED,
                                               .address = (uintptr_t)block,
                                               .size = size,
                                               .allocator = allocator,
                                               .interval = counter.interval});
    int64_t distance = interval ? draw_distance(interval) : QUIET_BYTES;
    counter.interval = interval;
    counter.bytes_left = distance < MOST_BYTES_UNCHECKED ? distance : MOST_BYTES_UNCHECKED;
    counter.bytes_beyond = distance - counter.bytes_left;
    counter.depth--;
    return block;
}
