/* The memory that the BPF programs and their loaders share. */
#pragma once

#include "recorder/os_kernel_names.h"
#include "recorder/probe_format.h"

struct probe_shared {
    uint64_t lost;
    uint64_t urgent_backlog; /* With this many bytes waiting, the sampler is woken. */
    struct probe_orders orders[PROBE_MAX_THREADS];
};

struct name_request {
    uint64_t address;
    uint64_t text[KERNEL_NAME_SIZE / sizeof(uint64_t)]; /* In words, so that it is copied so. */
};
