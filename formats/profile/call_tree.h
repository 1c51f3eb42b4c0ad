/* A profile's stacks as people see them: frames that are spelled alike are one, in sorted order. */
#pragma once

#include "formats/profile/profile.h"

struct call {
    uint32_t depth; /* 0 for the outermost frames. */
    uint32_t label;
    uint32_t frame;         /* One of the profile's frames with that label, at this place. */
    uint64_t total_ns;      /* With its callees. */
    uint64_t base_total_ns; /* The same in the base. */
    double variance;        /* Of their difference, where they are bytes. */
};

struct call_tree {
    struct interner labels;
    /* Each call is followed by its callees, in the order of their labels. None is without time. */
    VECTOR(struct call) calls;
};

/* Call call_tree_deinit even if this fails. */
MUST_USE struct error *call_tree_init(struct call_tree *tree, const struct profile *profile);
void call_tree_deinit(struct call_tree *tree);
#define AUTO_CALL_TREE CLEANUP(call_tree_deinit)
