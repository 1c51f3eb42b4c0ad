/* CPython's interface for hooking its allocators. The functions are null in other programs. */
#pragma once

#include <stddef.h>

/* PyMemAllocatorDomain, PyMemAllocatorEx and PyObjectArenaAllocator. */

enum {
    DOMAIN_RAW,
    DOMAIN_MEMORY,
    DOMAIN_OBJECT
};

struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *old, size_t size);
    void (*free)(void *context, void *block);
};

struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

/* NOLINTBEGIN(readability-identifier-naming): CPython has named them. */
__attribute__((weak)) void PyMem_GetAllocator(int domain, struct allocator *allocator_ret);
__attribute__((weak)) void PyMem_SetAllocator(int domain, struct allocator *allocator);
__attribute__((weak)) void PyObject_GetArenaAllocator(struct arena_allocator *allocator_ret);
__attribute__((weak)) void PyObject_SetArenaAllocator(struct arena_allocator *allocator);
/* NOLINTEND(readability-identifier-naming) */
