#include "symbolizer/index/layers.h"

#include <inttypes.h>

void layers_add(struct layers *layers, uint32_t location, uint32_t function,
                enum cython_layer layer, bool is_alone)
{
    buffer_printf(&layers->inserts, "INSERT INTO layers VALUES (%" PRIu32 ", %" PRIu32 ", %d, %d);",
                  location, function, (int)layer, is_alone);
}

void layers_add_relay(struct layers *layers, uint32_t location)
{
    layers_add(layers, location, 0, CYTHON_NONE, true);
    layers->has_relay = true;
}

bool layers_join(struct layers *layers, struct index_writer *writer)
{
    AUTO_BUFFER struct buffer inserts = layers->inserts;
    int outermost = layers->has_relay ? CYTHON_NONE : CYTHON_SLOT;
    *layers = (struct layers){0};
    if (!inserts.size)
        return !inserts.failed;
    index_writer_execute(writer, "CREATE TEMP TABLE layers"
                                 " (id INTEGER PRIMARY KEY, function_id, layer, is_alone)");
    index_writer_execute(writer, buffer_string(&inserts));
    /* Each pass over the stacks takes out one caller. */
    for (int layer = outermost; layer < CYTHON_CDEF; layer++)
        index_writer_execute(
            writer,
            "UPDATE stacks"
            " SET parent_id = (SELECT parent_id FROM stacks AS up WHERE up.id = stacks.parent_id)"
            " WHERE EXISTS (SELECT 1 FROM layers AS callee CROSS JOIN stacks AS up"
            "  CROSS JOIN layers AS caller"
            "  WHERE callee.id = stacks.location_id AND up.id = stacks.parent_id"
            "  AND caller.id = up.location_id AND caller.is_alone"
            "  AND caller.function_id IN (callee.function_id, 0) AND caller.layer < callee.layer)");
    return !inserts.failed;
}
