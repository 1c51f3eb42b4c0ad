/*
 * Finds greenlets and Trio's tasks, of which no list is kept, in the garbage collector's lists. New
 * objects are at their ends, which are walked at each look. A slow sweep finds the rest.
 */
#pragma once

#include "recorder/python/tasks/reading.h"

/* Three generations, and what gc.freeze has put aside. */
#define HEAP_LISTS 4

typedef VECTOR(uint64_t) address_vector;

/* Zeroed at first. */
struct heap {
    uint64_t heads[HEAP_LISTS];
    uint64_t tails[HEAP_LISTS]; /* As of the last look. */
    size_t swept_list;          /* HEAP_LISTS between two sweeps. */
    uint64_t swept_node;        /* 0 at the start of a list. */
};

/* Whether `head` is a pair of links, next and previous, in a sound circular list. */
bool heap_is_ring(const struct target *target, uint64_t head);

/* `owner` is the structure that holds the lists. False if they are not found there. */
bool heap_locate(struct heap *heap, const struct target *target, uint64_t owner);

/* These append what they find. */
void heap_find_young(struct heap *heap, struct reading *reading, address_vector *found);

/* Goes on for up to `steps` objects. Returns whether the sweep is complete. */
bool heap_sweep(struct heap *heap, struct reading *reading, size_t steps, address_vector *found);
