/* The real BPF probe, watching this very thread. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "recorder/linux/tracker.h"
#include "recorder/os_probe.h"
#include "tests/unit/unit.h"

#define PERIOD NS_PER_MS
/* A drain that would never end is let off after so many samples. */
#define MOST_SLOW_TAKES 100U

struct taker {
    uint64_t first_call_ns;
    uint64_t oldest_sample_ns;
    unsigned taken;
    unsigned taken_newer; /* Than the first call. */
};

/* In CI, root must be able to. */
static struct os_probe *create_or_skip(struct os_tracker *tracker)
{
    struct os_probe *probe = NULL;
    struct error *error = os_probe_create(tracker, PERIOD, &probe);
    if (error && !(geteuid() == 0 && getenv("CI"))) {
        error_free(TAKE(error));
        skip();
    }
    assert_ok(error);
    return probe;
}

static uint64_t own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void compute(uint64_t cpu_ns)
{
    for (uint64_t end_ns = own_cpu_ns() + cpu_ns; own_cpu_ns() < end_ns;) {
    }
}

/* Each sample takes so long that more come meanwhile. */
static void take_slowly(void *context, const struct probe_sample *sample, size_t size)
{
    (void)size;
    struct taker *taker = context;
    if (taker->taken++ == 0) {
        taker->first_call_ns = os_now_ns();
        taker->oldest_sample_ns = sample->time_ns;
    }
    taker->taken_newer += sample->time_ns > taker->first_call_ns;
    if (taker->taken < MOST_SLOW_TAKES)
        compute(3 * PERIOD);
}

TEST(a_drain_ends_though_samples_come_faster_than_it_takes_them)
{
    struct os_tracker tracker = {.spare_fds = 2, .wake_fd = -1, .signal_fd = -1};
    struct os_probe *probe = create_or_skip(&tracker);
    struct probe_orders *orders =
        os_probe_watch(probe, (os_tid)getpid(), PERIOD, &(struct probe_orders){0});
    assert_non_null(orders);
    compute(20 * PERIOD);

    struct taker first = {0};
    struct taker second = {0};
    uint64_t before_ns = os_now_ns();
    os_probe_drain(probe, take_slowly, &first);
    os_probe_unwatch(probe, orders);
    os_probe_drain(probe, take_slowly, &second);
    os_probe_destroy(probe);

    assert_in_range(first.taken_newer, 0, 1);
    /* What waited was all taken, and what came later was kept. */
    assert_true(first.oldest_sample_ns > 0 && first.oldest_sample_ns < before_ns);
    assert_true(second.oldest_sample_ns > before_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_drain_ends_though_samples_come_faster_than_it_takes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
