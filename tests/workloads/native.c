/* The C side of layers.py and lost_time.py, which load it with ctypes. */
#include <stdint.h>
#include <time.h>

void c_relay(void (*callback)(void));
void c_entry(void);
int64_t c_time_lost_ns(int64_t span_ns);

#ifndef ROUNDS
#define ROUNDS 20000000
#endif

enum {
    LONGEST_UNDISTURBED_STEP_NS = 1000
};

static volatile uint64_t state = 1;

/* Counting a call after it returns stops the compiler from turning it into a jump. */
static volatile unsigned completed_calls;

static inline __attribute__((always_inline)) uint64_t c_inlined_shuffle(uint64_t bits)
{
    for (int round = 0; round < ROUNDS; round++) {
        bits ^= bits << 13;
        bits ^= bits >> 7;
        bits ^= bits << 17;
    }
    return bits;
}

static __attribute__((noinline)) void c_static_worker(void)
{
    state = c_inlined_shuffle(state);
}

void c_entry(void)
{
    c_static_worker();
    completed_calls++;
}

void c_relay(void (*callback)(void))
{
    callback();
    completed_calls++;
}

static int64_t read_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Reads the clock for `span_ns`, and adds up the steps too long for an undisturbed thread. */
int64_t c_time_lost_ns(int64_t span_ns)
{
    int64_t previous = read_clock_ns();
    const int64_t deadline = previous + span_ns;
    int64_t total = 0;
    while (previous < deadline) {
        const int64_t step = read_clock_ns() - previous;
        previous += step;
        total += step > LONGEST_UNDISTURBED_STEP_NS ? step : 0;
    }
    return total;
}
