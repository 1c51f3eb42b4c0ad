/*
 * The least that seeing each of CPython's allocations and frees can cost: hooks that only pass the
 * call on. Preload it into an interpreter that uses pymalloc, which serves both of these domains.
 */
#include "recorder/linux/preload/python_allocators.h"

static struct allocator real;
static struct arena_allocator real_arenas;

static void *pass_malloc(void *context, size_t size)
{
    return real.malloc(context, size);
}

static void pass_free(void *context, void *block)
{
    real.free(context, block);
}

/* CPython has chosen its allocators by the time that it asks for an arena. */
static void *allocate_arena(void *context, size_t size)
{
    if (!real.malloc) {
        PyMem_GetAllocator(DOMAIN_OBJECT, &real);
        struct allocator hooks = {real.context, pass_malloc, real.calloc, real.realloc, pass_free};
        PyMem_SetAllocator(DOMAIN_OBJECT, &hooks);
        PyMem_SetAllocator(DOMAIN_MEMORY, &hooks);
    }
    return real_arenas.allocate(context, size);
}

static __attribute__((constructor)) void await_python(void)
{
    PyObject_GetArenaAllocator(&real_arenas);
    PyObject_SetArenaAllocator(
        &(struct arena_allocator){real_arenas.context, allocate_arena, real_arenas.free});
}
