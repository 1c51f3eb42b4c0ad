/*
 * Makes one frame of the layers of a Cython function. Stacks are written before anything has a
 * name, so they are mended afterwards: a layer's caller is left out if it is an outer layer of the
 * same function. Recursion stays, since it never leads inward. A zeroed set is empty.
 */
#pragma once

#include "formats/index/index_writer.h"
#include "symbolizer/resolve/cython_names.h"

struct layers {
    struct buffer inserts; /* SQL. */
    bool has_relay;
};

/* For the location's outermost frame. `is_alone` if nothing is inlined into that. */
void layers_add(struct layers *layers, uint32_t location, uint32_t function,
                enum cython_layer layer, bool is_alone);

/* For a location that is nothing but a relay. It is left out above any layer. */
void layers_add_relay(struct layers *layers, uint32_t location);

/* Empties the set. False when out of memory. */
MUST_USE bool layers_join(struct layers *layers, struct index_writer *writer);
