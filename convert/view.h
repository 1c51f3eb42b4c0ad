/* Turns the stacks of an index, which hold every frame, into those that the user asked to see. */
#pragma once

#include "convert/importer.h"

enum frame_view {
    VIEW_PYTHON,
    VIEW_MIXED,
    VIEW_ALL,
};

struct viewed_stack {
    uint32_t stack; /* In the profile. Never empty. */
    bool is_native; /* Its time is that of native code, not of Python. */
};

/* The caller frees the array, which is by the index's stack id. */
MUST_USE struct error *view_stacks(struct importer *importer, enum frame_view view,
                                   struct viewed_stack **stacks_ret);
