#include "recorder/python/interpreter.h"
#include "recorder/python/layouts.h"

void python_describe(struct python_thread *thread, struct python_route *route)
{
    struct python *python = thread->python;
    if (!python) {
        route->interpreters = 0;
        return;
    }
    struct reader reader = python_reader(python, NULL);
    struct thread_state states[MAX_STATES_PER_THREAD];
    size_t count = thread_states_of(&python->states, &reader, thread->tid, states);
    struct python_route next = {
        .interpreters = python->states.interpreters,
        .current = python->states.current,
        .tid = thread->tid,
        .tag_variable = python->tags.shared ? python->tags.variable : 0,
        .tag_variable_hash = python->tags.variable_hash,
        .bitmap_node_type = python->types.addresses[OBJECT_BITMAP_NODE],
        .frame_span = (uint32_t)layout_frame_span(reader.layout),
        .layout = *reader.layout,
    };
    for (size_t i = 0; i < MIN_OF(count, ROUTE_STATES); i++)
        next.states[i] = states[i].address;
    /* In one go, since the probe may read it at any moment. */
    *route = next;
}
