/*
 * A stall is one stretch that is far longer than is usual for its thread: a blocking call, a long
 * computation, a collection, an event loop kept from its selector. Waiting for work is no stall,
 * and neither are the phases of a program that does each thing once.
 */
#pragma once

#include "formats/profile/profile.h"

struct stall {
    uint32_t thread;
    uint32_t stack; /* From the root, always into the callee that took longest in the stall. */
    uint32_t frame; /* The one on that stack to name: own code, if there is any. */
    struct activity activity; /* The commonest, apart from waiting for a core. */
    int64_t start_ns;
    uint64_t length_ns;
};

/* Longest first. Those of one thread never overlap. */
typedef VECTOR(struct stall) stall_vector;

/* Fills an empty vector. The timeline must hold every sample, with its activity. */
MUST_USE struct error *stalls_find(const struct profile *profile, stall_vector *stalls_ret);
