/* The capture `stop`, on which `bpf` falls back. */
#pragma once

#include "recorder/capture/method.h"

struct error *capture_by_stop(struct capturer *capture, struct subject *subject);

/*
 * Delivers the snapshots of threads that stop until the deadline, or until there is other news. A
 * deadline of 0 only polls.
 */
void capture_wait(struct capturer *capture, uint64_t deadline_ns);
