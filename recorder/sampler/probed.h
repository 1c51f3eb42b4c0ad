/* Threads that the probe samples. The rounds still find them, and take their sleeping stacks. */
#pragma once

#include "recorder/sampler/state.h"

/*
 * Has the probe watch the thread, and brings its orders up to date. Its process must be prepared.
 * False if the thread has to be stopped instead.
 */
bool probed_watch(struct sampler *sampler, struct thread *thread, bool is_running);
void probed_unwatch(struct sampler *sampler, struct thread *thread);

/* Sends the waiting samples on, and lists in `to_stop` the threads that it could not do. */
void probed_drain(struct sampler *sampler);

/* Counts the waiting samples as lost. */
void probed_discard(struct sampler *sampler);

/* The wall time that a watched thread's sleeping snapshot of this round stands for. */
uint64_t probed_take_sleep(struct sampler *sampler, struct thread *thread, uint64_t time_ns);
