/*
 * Each sample adds to a debt, which a share of the time pays off. The interval rises with the debt,
 * so it settles where the samples cost that share.
 */
#include "recorder/core/heap_pace.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"

#define LEAST_INTERVAL (128U << 10)
#define TIME_PER_SHARE 200

/*
 * The debt over which the interval doubles. The first steps give a small program enough samples.
 * The long one, from 1 to 2 MiB, lets a burst of some gigabytes pass at an even accuracy.
 */
#define DOUBLING_NS (5 * NS_PER_MS)
#define LONG_DOUBLING_NS (140 * NS_PER_MS)
#define LONG_DOUBLING 3U
#define MOST_DEBT_NS (LONG_DOUBLING_NS + 20 * DOUBLING_NS)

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

uint64_t heap_pace_interval(struct heap_pace *pace, uint64_t now_ns, uint64_t live_bytes)
{
    pace->debt_ns -= MIN_OF(pace->debt_ns, (now_ns - pace->paid_ns) / TIME_PER_SHARE);
    pace->paid_ns = now_ns;
    uint64_t interval = LEAST_INTERVAL;
    for (uint64_t debt_ns = pace->debt_ns, step = 0; debt_ns; step++) {
        uint64_t step_ns = step == LONG_DOUBLING ? LONG_DOUBLING_NS : DOUBLING_NS;
        uint64_t part_ns = MIN_OF(debt_ns, step_ns);
        interval += interval * (part_ns / NS_PER_US) / (step_ns / NS_PER_US);
        debt_ns -= part_ns;
    }
    return MAX_OF(interval, live_bytes / ENOUGH_SAMPLES);
}
