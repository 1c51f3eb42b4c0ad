/* For builds without a probe. None is ever made, so only the first two functions are called. */
#include "recorder/os_probe.h"

struct error *os_probe_create(struct os_tracker *tracker, uint64_t period_ns,
                              struct os_probe **probe_ret)
{
    (void)tracker;
    (void)period_ns;
    *probe_ret = NULL;
    return error_new(
        "this rec was built without it: that takes Linux, and the packages libbpf-dev and clang");
}

void os_probe_destroy(struct os_probe *probe)
{
    (void)probe;
}

struct probe_orders *os_probe_watch(struct os_probe *probe, os_tid tid, uint64_t first_period_ns,
                                    const struct probe_orders *orders)
{
    (void)probe;
    (void)tid;
    (void)first_period_ns;
    (void)orders;
    return NULL;
}

void os_probe_steady(struct os_probe *probe, struct probe_orders *orders)
{
    (void)probe;
    (void)orders;
}

void os_probe_unwatch(struct os_probe *probe, struct probe_orders *orders)
{
    (void)probe;
    (void)orders;
}

void os_probe_drain(struct os_probe *probe,
                    void (*take)(void *context, const struct probe_sample *sample, size_t size),
                    void *context)
{
    (void)probe;
    (void)take;
    (void)context;
}

uint64_t os_probe_lost(const struct os_probe *probe)
{
    (void)probe;
    return 0;
}

uint64_t os_probe_exit_time(const struct os_probe *probe, os_tid tid)
{
    (void)probe;
    (void)tid;
    return 0;
}
