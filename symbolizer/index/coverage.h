/* How well the samples of an index were resolved, each judged by its innermost frame. */
#pragma once

#include "symbolizer/resolve/resolver.h"

enum detail {
    DETAIL_LINE,
    DETAIL_NAME,
    DETAIL_NONE,
    DETAIL_MARKER, /* There was nothing to resolve. */
    DETAIL_COUNT,
};

struct module_coverage {
    char *path;                       /* Owned. */
    struct resolver_module *resolved; /* Borrowed. Null for code that only has recorded names. */
    uint64_t samples[DETAIL_COUNT];
    uint64_t unnamed_locations; /* Callers count too. */
    bool is_jit;
    bool is_numba;
};

/* A zeroed coverage is empty. */
struct coverage {
    uint64_t samples[DETAIL_COUNT];
    VECTOR(struct module_coverage) modules; /* By module id, less 1. */
};

static inline void coverage_deinit(struct coverage *coverage)
{
    vector_for_each (module, &coverage->modules)
        free(module->path);
    vector_deinit(&coverage->modules);
}
