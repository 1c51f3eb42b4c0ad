/* The values of the column functions.kind. */
#pragma once

enum function_kind {
    FUNCTION_PYTHON,
    FUNCTION_NATIVE,
    FUNCTION_JIT,
    FUNCTION_KERNEL,
    FUNCTION_MARKER,
    FUNCTION_UNNAMED,
    FUNCTION_KIND_COUNT,
};

static inline const char *function_kind_name(enum function_kind kind)
{
    static const char *const names[] = {
        [FUNCTION_PYTHON] = "python", [FUNCTION_NATIVE] = "native", [FUNCTION_JIT] = "jit",
        [FUNCTION_KERNEL] = "kernel", [FUNCTION_MARKER] = "marker", [FUNCTION_UNNAMED] = "unnamed",
    };
    return names[kind];
}
