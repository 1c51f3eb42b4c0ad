/*
 * The interval doubles for each step of debt, and the debt is paid off by a share of the time. So
 * it settles where the samples cost that share, and a short program still gets enough of them.
 */
#include "recorder/core/heap_pace.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"

#define LEAST_INTERVAL (128U << 10)
#define MOST_DOUBLINGS 20U
#define DEBT_PER_DOUBLING_NS (10 * NS_PER_MS)
#define TIME_PER_SHARE 100

/* What a thread waits for a sample. It is not measured, so a busy machine costs no accuracy. */
#define SAMPLE_NS (40 * NS_PER_US)
#define STACK_BYTES_PER_NS 4U
#define PYTHON_FRAME_NS 200U

/* A large heap needs no more samples than this, and each slows the frees of its neighbours. */
#define ENOUGH_SAMPLES 1024U

void heap_pace_count(struct heap_pace *pace, size_t stack_bytes, size_t python_frames)
{
    pace->debt_ns += SAMPLE_NS + stack_bytes / STACK_BYTES_PER_NS + python_frames * PYTHON_FRAME_NS;
    pace->debt_ns = MIN_OF(pace->debt_ns, MOST_DOUBLINGS * DEBT_PER_DOUBLING_NS);
}

uint64_t heap_pace_interval(struct heap_pace *pace, uint64_t now_ns, uint64_t live_bytes)
{
    pace->debt_ns -= MIN_OF(pace->debt_ns, (now_ns - pace->paid_ns) / TIME_PER_SHARE);
    pace->paid_ns = now_ns;
    uint64_t part_ns = pace->debt_ns % DEBT_PER_DOUBLING_NS;
    uint64_t interval = (LEAST_INTERVAL + LEAST_INTERVAL * part_ns / DEBT_PER_DOUBLING_NS)
                        << pace->debt_ns / DEBT_PER_DOUBLING_NS;
    return MAX_OF(interval, live_bytes / ENOUGH_SAMPLES);
}
