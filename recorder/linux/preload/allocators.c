/*
 * Stands in front of the malloc family, which C++'s new and strdup call too, and of mmap. Each
 * function calls the real one, so blocks are where they would have been.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "recorder/linux/preload/counter.h"

#define REAL_FUNCTIONS(F) \
    F(mmap)               \
    F(mremap)             \
    F(munmap)             \
    F(free) F(calloc) F(realloc) F(posix_memalign) F(aligned_alloc) F(memalign) F(valloc) F(malloc)
#define DECLARE_REAL(name) static __typeof__(name) *real_##name;
#define FIND_REAL(name) real_##name = dlsym(RTLD_NEXT, #name);

REAL_FUNCTIONS(DECLARE_REAL)

/* This happens before any thread starts. False for the calloc of an old dlsym, which copes. */
static __attribute__((noinline)) bool find_real_functions(void)
{
    static bool has_begun;
    if (has_begun)
        return false;
    has_begun = true;
    REAL_FUNCTIONS(FIND_REAL)
    /* The constructors of the program's libraries run before ours, and may allocate much. */
    char **entry;
    handover_start(&entry);
    return true;
}

#define HAS_REAL(name) (!UNLIKELY(!real_##name) || find_real_functions())

#define DEFINE_ALLOCATOR(name, parameters, arguments, old, size) \
    EXPORTED void *name parameters                               \
    {                                                            \
        if (!HAS_REAL(name))                                     \
            return NULL;                                         \
        enter(old);                                              \
        return leave(real_##name arguments, size, HEAP_MALLOC);  \
    }

DEFINE_ALLOCATOR(malloc, (size_t size), (size), NULL, size)
DEFINE_ALLOCATOR(calloc, (size_t count, size_t size), (count, size), NULL, (count * size))
DEFINE_ALLOCATOR(realloc, (void *old, size_t size), (old, size), old, size)
DEFINE_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL, size)
DEFINE_ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), NULL, size)
DEFINE_ALLOCATOR(valloc, (size_t size), (size), NULL, size)

EXPORTED int posix_memalign(void **block_ret, size_t alignment, size_t size)
{
    if (!HAS_REAL(posix_memalign))
        return ENOMEM;
    enter(NULL);
    int error = real_posix_memalign(block_ret, alignment, size);
    leave(error ? NULL : *block_ret, size, HEAP_MALLOC);
    return error;
}

EXPORTED void free(void *block)
{
    before_free(block);
    if (HAS_REAL(free))
        real_free(block);
}

/* The starts of recent mappings that were counted. mremap does not say whether one has a file. */
static void *_Atomic counted_mappings[1021];
#define MAPPING_AT(start) counted_mappings[(uintptr_t)(start) % 1021]

static void *leave_mapping(void *start, size_t size, bool counts)
{
    void *block = counts && start != MAP_FAILED ? start : NULL;
    if (block || MAPPING_AT(start) == start)
        MAPPING_AT(start) = block;
    leave(block, size, HEAP_MMAP);
    return start;
}

EXPORTED void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    (void)HAS_REAL(mmap);
    enter(NULL);
    void *start = real_mmap(wanted, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && flags & MAP_FIXED)
        counter_unmap(start, size);
    /* Runtimes reserve far more addresses than they will use. */
    return leave_mapping(
        start, size, flags & MAP_ANONYMOUS && protection & PROT_WRITE && !(flags & MAP_NORESERVE));
}

EXPORTED
__attribute__((alias("mmap"), nothrow, leaf)) __typeof__(mmap) large_mmap __asm__("mmap64");

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    (void)HAS_REAL(mremap);
    enter(NULL);
    void *start = real_mremap(old, old_size, size, flags, wanted);
    if (start != MAP_FAILED)
        counter_unmap(old, old_size);
    return leave_mapping(start, size, MAPPING_AT(old) == old);
}

EXPORTED int munmap(void *start, size_t size)
{
    (void)HAS_REAL(munmap);
    counter_unmap(start, size);
    return real_munmap(start, size);
}
