/*
 * Hooks CPython's object and memory allocators, through its own interface for that.
 *
 * A sampled block must stay at the address that it would have had. The cache of attributes, for
 * one, keeps a name at an unusual address alive for longer, which would look like a leak.
 */
#include "recorder/linux/preload/counter.h"
#include "recorder/linux/preload/python_allocators.h"

#define LARGEST_POOLED 512U
#define LEAST_ARENA (256U << 10)

/* A hook's context is the real allocator of its domain. */
static struct allocator real_domains[DOMAIN_OBJECT + 1];
static struct arena_allocator real_arenas;

static __attribute__((noinline)) void *python_malloc(void *context, size_t size)
{
    const struct allocator *real = context;
    enter(NULL);
    return leave(real->malloc(real->context, size), size, HEAP_PYTHON);
}

static void *python_calloc(void *context, size_t count, size_t size)
{
    const struct allocator *real = context;
    enter(NULL);
    return leave(real->calloc(real->context, count, size), count * size, HEAP_PYTHON);
}

static void *python_realloc(void *context, void *old, size_t size)
{
    const struct allocator *real = context;
    enter(old);
    return leave(real->realloc(real->context, old, size), size, HEAP_PYTHON);
}

static __attribute__((noinline)) void python_free(void *context, void *block)
{
    const struct allocator *real = context;
    before_free(block);
    real->free(real->context, block);
}

/*
 * For pymalloc, the usual allocator and the hottest code of most programs, these two end in a jump.
 * It ignores its context, and calls no other allocator for a block that fits its pools.
 */

static void *python_pool_malloc(void *context, size_t size)
{
    if (UNLIKELY(size - 1 >= LARGEST_POOLED || counter.bytes_left < (int64_t)size))
        return python_malloc(context, size);
    counter.bytes_left -= (int64_t)size;
    return real_domains[DOMAIN_OBJECT].malloc(context, size);
}

static void python_pool_free(void *context, void *block)
{
    if (may_be_sampled(block))
        python_free(context, block);
    else
        real_domains[DOMAIN_OBJECT].free(context, block);
}

/* Allocators other than pymalloc ask for no arenas, and the debug hooks have a context. */
static void hook_domain(int domain, bool has_arenas)
{
    struct allocator *real = &real_domains[domain];
    PyMem_GetAllocator(domain, real);
    bool is_pymalloc =
        has_arenas && !real->context && real->free == real_domains[DOMAIN_OBJECT].free;
    PyMem_SetAllocator(domain,
                       &(struct allocator){real, is_pymalloc ? python_pool_malloc : python_malloc,
                                           python_calloc, python_realloc,
                                           is_pymalloc ? python_pool_free : python_free});
}

/*
 * CPython chooses its allocators as it starts, which would undo hooks that came earlier. It has
 * chosen when it first asks for an arena, or for the smaller block that holds a thread's frames.
 */
static void *python_allocate_arena(void *context, size_t size)
{
    bool is_for_objects = size >= LEAST_ARENA;
    if (!real_domains[DOMAIN_OBJECT].malloc) {
        hook_domain(DOMAIN_OBJECT, is_for_objects);
        hook_domain(DOMAIN_MEMORY, is_for_objects);
    }
    counter.depth += is_for_objects; /* It is the objects in it that count. */
    void *arena = real_arenas.allocate(context, size);
    counter.depth -= is_for_objects;
    return arena;
}

static __attribute__((constructor)) void await_python(void)
{
    if (!PyMem_GetAllocator || !PyMem_SetAllocator || !PyObject_GetArenaAllocator ||
        !PyObject_SetArenaAllocator)
        return;
    PyObject_GetArenaAllocator(&real_arenas);
    PyObject_SetArenaAllocator(
        &(struct arena_allocator){real_arenas.context, python_allocate_arena, real_arenas.free});
}
