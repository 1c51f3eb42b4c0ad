#include "recorder/python/interpreter.h"

#define MAX_LOOKS 8

static bool is_same(const struct raw_python_stack *a, const struct raw_python_stack *b)
{
    if (a->frames.count != b->frames.count)
        return false;
    for (size_t i = 0; i < a->frames.count; i++)
        if (a->frames.items[i].code != b->frames.items[i].code)
            return false;
    return true;
}

bool python_peek_stack(struct python_thread *thread, struct memory_view *view,
                       struct python_stack *stack)
{
    struct python *python = thread->python;
    if (!python)
        return false;
    struct reader reader = python_reader(python, view);
    bool has_earlier = false;
    for (int look = 0; look < MAX_LOOKS; look++) {
        bool is_whole = python_walk_thread(thread, &reader, false, stack) &&
                        code_table_resolve(&python->codes, &reader, &python->raw, stack);
        if (is_whole && has_earlier && is_same(&python->raw, &python->earlier))
            return true;
        struct raw_python_stack spare = python->earlier;
        python->earlier = python->raw;
        python->raw = spare;
        has_earlier = is_whole;
        memory_view_refetch(view);
    }
    return false;
}
