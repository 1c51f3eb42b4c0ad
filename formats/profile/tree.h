/* A tree of paths, in which each (parent, item) pair exists once. A zeroed tree is not yet usable.
 */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"

/* The empty path. Every other node has a greater id than its parent. */
#define TREE_ROOT 0

struct tree_node {
    uint32_t parent;
    uint32_t item;
};

struct tree {
    VECTOR(struct tree_node) nodes;
    /* Node ids by hash. A `struct map` would take four times the memory of the largest table. */
    uint32_t *slots;
    size_t slot_count;
    bool failed; /* Memory ran out, and tree_child has given TREE_ROOT instead of a node. */
};

MUST_USE bool tree_init(struct tree *tree);
void tree_deinit(struct tree *tree);

/* Finds or adds the node. It is new if its id equals what nodes.count was before the call. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t item);

/* The node that tree_child would look at first, for prefetching. */
uint32_t tree_guess_child(const struct tree *tree, uint32_t parent, uint32_t item);

typedef VECTOR(uint32_t) id_vector;

/* The items from the node up to the root: leaf first. False when out of memory. */
MUST_USE bool tree_path(const struct tree *tree, uint32_t node, id_vector *items_ret);

/* For sorting an id_vector. */
int compare_ids(const void *first, const void *second);
