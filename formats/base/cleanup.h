/* Clean-up by scope, and the few attributes and helpers that every file wants. */
#pragma once

#include <stdlib.h>

#define MUST_USE __attribute__((warn_unused_result))

/* Calls function(&variable) when the variable goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

#define AUTO_FREE CLEANUP(free_pointee)

/* Hands ownership on: yields the pointer and leaves null behind. */
#define TAKE(pointer)                         \
    ({                                        \
        __typeof__(pointer) taken_ = pointer; \
        (pointer) = NULL;                     \
        taken_;                               \
    })

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Both evaluate their arguments twice. */
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
