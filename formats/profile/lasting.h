/*
 * Finds the stacks that may stay on a thread for a given time without a break, at a small cost for
 * each sample, whatever its depth. It finds all that do, and some that stay only half as long.
 */
#pragma once

#include "formats/profile/tree.h"

struct lasting {
    bool *may_last; /* By stack, with its callees. True of the root, and of the callers of any. */

    const struct tree *stacks;
    uint32_t *ranks; /* By stack: its place in a depth-first walk. */
    uint64_t cell_ns;
    uint64_t filled_ns;
    uint64_t first; /* The least and the greatest rank in this cell, each above its stack's id. */
    uint64_t last;
};

/* Borrows the stacks. `least_ns` is above 1. Call lasting_deinit even if this fails. */
MUST_USE bool lasting_init(struct lasting *lasting, const struct tree *stacks, uint64_t least_ns);
void lasting_deinit(struct lasting *lasting);

/* Takes one thread's samples in order of time, and then those of the next. */
void lasting_add(struct lasting *lasting, uint32_t stack, uint64_t ns);
