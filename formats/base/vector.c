#include "formats/base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t count = MAX_OF(wanted, *capacity + *capacity / 2 + 8);
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return items;
    void *grown = realloc(items, size);
    if (!grown)
        return items;
    *capacity = count;
    return grown;
}
