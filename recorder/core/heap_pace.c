/*
 * Each sample adds to a debt, which a share of the time pays off. The interval rises with the debt,
 * so it settles where the samples cost that share, and a small program still gets enough of them.
 */
#include "recorder/core/heap_pace.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"

#define LEAST_INTERVAL (128U << 10)
#define TIME_PER_SHARE 200
#define DOUBLING_NS (5 * NS_PER_MS)
#define MOST_DEBT_NS (20 * DOUBLING_NS)

/*
 * Growth is what the user has come to see, so each part of it pays for some samples, down to the
 * debt at which the interval is 1.25 MiB. A part is this size, or this fraction of the process.
 */
#define SAMPLES_PER_PART 16U
#define LEAST_PART (1U << 20)
#define PARTS 128U
#define GROWING_DEBT_NS (3 * DOUBLING_NS + DOUBLING_NS / 4)

/* What a thread waits for a sample. It is not measured, so a busy machine costs no accuracy. */
#define SAMPLE_NS (90 * NS_PER_US)
#define STACK_BYTES_PER_NS 4U
#define PYTHON_FRAME_NS 200U

/* A large heap needs no more samples than this, and each slows the frees of its neighbours. */
#define ENOUGH_SAMPLES 1024U

void heap_pace_count(struct heap_pace *pace, size_t stack_bytes, size_t python_frames)
{
    pace->debt_ns += SAMPLE_NS + stack_bytes / STACK_BYTES_PER_NS + python_frames * PYTHON_FRAME_NS;
    pace->debt_ns = MIN_OF(pace->debt_ns, MOST_DEBT_NS);
}

void heap_pace_grow(struct heap_pace *pace, uint64_t old_bytes, uint64_t new_bytes)
{
    uint64_t part = MAX_OF(new_bytes / PARTS, LEAST_PART);
    uint64_t paid_ns =
        (new_bytes - old_bytes) * SAMPLES_PER_PART / (part / 1024) * SAMPLE_NS / 1024;
    if (pace->debt_ns > GROWING_DEBT_NS)
        pace->debt_ns -= MIN_OF(paid_ns, pace->debt_ns - GROWING_DEBT_NS);
}

uint64_t heap_pace_interval(struct heap_pace *pace, uint64_t now_ns, uint64_t live_bytes)
{
    pace->debt_ns -= MIN_OF(pace->debt_ns, (now_ns - pace->paid_ns) / TIME_PER_SHARE);
    pace->paid_ns = now_ns;
    uint64_t part = LEAST_INTERVAL * (pace->debt_ns % DOUBLING_NS) / DOUBLING_NS;
    uint64_t interval = (LEAST_INTERVAL + part) << pace->debt_ns / DOUBLING_NS;
    return MAX_OF(interval, live_bytes / ENOUGH_SAMPLES);
}
