/*
 * Growable arrays. A zeroed vector is empty. Macros take a pointer to the vector, and may evaluate
 * it more than once. Those that grow it yield false, or null, when out of memory, and move its
 * items.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "formats/base/cleanup.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Returns the new storage, or `items` with *capacity unchanged. Use the macros instead. */
void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `total` items in all. */
#define vector_reserve(vector, total)                                                    \
    ({                                                                                   \
        size_t wanted_ = (total);                                                        \
        if (wanted_ > (vector)->capacity || !(vector)->items)                            \
            (vector)->items = vector_grow((vector)->items, &(vector)->capacity, wanted_, \
                                          sizeof(__typeof__(*(vector)->items)));         \
        wanted_ <= (vector)->capacity;                                                   \
    })

/* Variadic so that the item may be a compound literal. It must not refer into the vector. */
#define vector_append(vector, ...)                                \
    ({                                                            \
        bool room_ = vector_reserve(vector, (vector)->count + 1); \
        if (room_) {                                              \
            (vector)->items[(vector)->count] = (__VA_ARGS__);     \
            (vector)->count++;                                    \
        }                                                         \
        room_;                                                    \
    })

/* Sets the count. Items that this adds are zeroed. */
#define vector_resize(vector, total)                                                   \
    ({                                                                                 \
        size_t count_ = (total);                                                       \
        bool room_ = vector_reserve(vector, count_);                                   \
        if (room_ && count_ > (vector)->count)                                         \
            memset((vector)->items + (vector)->count, 0,                               \
                   (count_ - (vector)->count) * sizeof(__typeof__(*(vector)->items))); \
        if (room_)                                                                     \
            (vector)->count = count_;                                                  \
        room_;                                                                         \
    })

/* qsort, which may not be given the null of an empty vector. */
#define vector_sort(vector, compare)                                                              \
    ((vector)->count                                                                              \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) \
         : (void)0)

/* `item` is declared as a pointer to each item in turn. */
#define vector_for_each(item, vector)                            \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items; \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

/* Leaves the vector empty and usable. */
#define vector_deinit(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For a local vector: `items` comes first, so it is cleaned up as a pointer is. */
#define AUTO_VECTOR AUTO_FREE
