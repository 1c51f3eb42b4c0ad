/* The memory that the BPF programs and their loaders share. */
#pragma once

#include "recorder/os_kernel_names.h"
#include "recorder/probe_format.h"

#define PROBE_EXITS 4096U

struct probe_exit {
    uint64_t tid;
    uint64_t time_ns;
};

struct probe_shared {
    uint64_t lost;
    uint64_t period_ns;
    uint64_t clock_offset_ns;  /* Added to the host's clock, it gives the sampler's. */
    uint64_t urgent_backlog;   /* With this many bytes waiting, the sampler is woken. */
    uint64_t backlog_is_told;  /* Since the sampler last took samples. */
    uint64_t namespace_device; /* With the inode, the sampler's pid namespace. */
    uint64_t namespace_inode;
    struct probe_exit exits[PROBE_EXITS]; /* The system's latest, by tid modulo their number. */
    struct probe_orders orders[PROBE_MAX_THREADS];
};

struct name_request {
    uint64_t address;
    uint64_t text[KERNEL_NAME_SIZE / sizeof(uint64_t)]; /* In words, so that it is copied so. */
};
