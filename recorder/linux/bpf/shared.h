/* The memory that the BPF program and its loader share. */
#pragma once

#include "recorder/probe_format.h"

struct probe_shared {
    uint64_t lost;
    uint64_t urgent_backlog; /* With this many bytes waiting, the sampler is woken. */
    struct probe_orders orders[PROBE_MAX_THREADS];
};
