/* Whether a Python code object can have been compiled from a text. */
#pragma once

#include "formats/source/source_text.h"

enum fit {
    FIT_NONE,
    FIT_POSSIBLE, /* Nothing speaks against it, but it would fit many a text. */
    FIT_CERTAIN,  /* Its name or its columns are there. */
};

struct python_fit {
    enum fit fit;
    /* A function's own lines. None, with `first` above `last`, for a module's or class's body. */
    uint32_t first;
    uint32_t last;
};

struct python_fit python_fit_of(const Raw__Function *code, const struct source_text *text);
