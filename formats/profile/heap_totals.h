/* Each distinct stack and origin of the heaps, with what it holds and what it allocated. */
#pragma once

#include "formats/profile/profile.h"

struct heap_amount {
    double objects; /* Estimated, like the bytes. */
    uint64_t bytes;
};

struct heap_total {
    uint32_t stack;
    uint32_t origin;
    struct heap_amount allocated;
    struct heap_amount in_use; /* At the peak in that mode, and otherwise at the end. */
};

typedef VECTOR(struct heap_total) heap_total_vector;

/* Fills an empty vector. False when out of memory. */
MUST_USE bool heap_totals_find(const struct profile *profile, heap_total_vector *totals_ret);
