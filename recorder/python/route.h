/*
 * What a program in the kernel needs to copy the memory that reading a thread's stack will want. It
 * only copies; validating and resolving are done later, on the copy. Integers only, for BPF.
 */
#pragma once

#include <stdint.h>

#include "recorder/python/layout.h"

#define ROUTE_STATES 3

/* Zeroed for a process without Python. */
struct python_route {
    uint64_t interpreters;         /* Holds the address of the newest interpreter. */
    uint64_t current;              /* To 3.11: holds that of the thread state with the GIL. */
    uint64_t states[ROUTE_STATES]; /* Those known to be the thread's, then zeros. */
    uint64_t tid;                  /* As the process sees it. */
    uint64_t tag_variable;         /* The ContextVar of the `rawprof` package, or 0. */
    uint64_t bitmap_node_type;
    uint32_t tag_variable_hash;
    uint32_t frame_span;
    struct python_layout layout;
};
