/*
 * The part of the seam that samples running threads from inside the kernel, and so never stops
 * them. Where there is no such thing, no_probe.c says so.
 */
#pragma once

#include "recorder/os.h"
#include "recorder/probe_format.h"

struct os_probe;

/* Fails with what is missing. From then on os_tracker_wait also ends for a sample that is urgent.
 */
MUST_USE struct error *os_probe_create(struct os_tracker *tracker, uint64_t period_ns,
                                       struct os_probe **probe_ret);
void os_probe_destroy(struct os_probe *probe);

/*
 * Samples the thread after `first_period_ns` of its CPU time, and then about once a period. Returns
 * the probe's copy of the orders, for the caller to keep up to date; null if it cannot be watched.
 */
struct probe_orders *os_probe_watch(struct os_probe *probe, os_tid tid, uint64_t first_period_ns,
                                    const struct probe_orders *orders);

/* For when a sample has come. The first call gives the timer the probe's own period. */
void os_probe_steady(struct os_probe *probe, struct probe_orders *orders);
void os_probe_unwatch(struct os_probe *probe, struct probe_orders *orders);

/*
 * Calls `take` with each waiting sample, oldest first. `size` covers what follows it too. Of those
 * that come meanwhile it takes one at most, so that a busy program cannot keep the caller here.
 */
void os_probe_drain(struct os_probe *probe,
                    void (*take)(void *context, const struct probe_sample *sample, size_t size),
                    void *context);

/* Samples for which there was no room. */
uint64_t os_probe_lost(const struct os_probe *probe);

/* When a thread with this id last ended, watched or not. 0 if that is not known. */
uint64_t os_probe_exit_time(const struct os_probe *probe, os_tid tid);
