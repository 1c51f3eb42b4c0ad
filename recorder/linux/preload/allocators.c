/*
 * Stands in front of the malloc family, mmap, and CPython's allocators. Each function calls the
 * real one, so blocks are where they would have been, and may be freed by any other route.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "recorder/linux/preload/handover.h"

#define INLINE static inline __attribute__((always_inline))
#define SELDOM static __attribute__((noinline))

/* A thread looks at the board at least this often, to learn of a new interval. */
#define MOST_BYTES_UNCHECKED (4 << 20)
#define BUCKETS (1U << 15)
#define BUCKET_PLACES 4U
#define LN_2 0.6931471805599453

static __thread __attribute__((tls_model("initial-exec"))) struct {
    int64_t bytes_left;   /* Until the next look at the board. */
    int64_t bytes_beyond; /* From there until the next sample. */
    uint64_t interval;    /* With which those were drawn; 0 if they were not. */
    unsigned depth;       /* Of allocators that call each other. Only the outermost counts. */
} counter;

/* The sampled blocks. Every free reads its bucket's byte, which has a bit for each place in use. */
static _Atomic uint8_t places_in_use[BUCKETS];
static const void *_Atomic sampled[BUCKETS][BUCKET_PLACES];
static _Atomic bool has_sampled_mapping;
static bool sees_python;

/* Neighbours in memory are neighbours here, which spares the cache. */
INLINE size_t bucket_of(const void *block)
{
    return ((uintptr_t)block >> 4 ^ (uintptr_t)block >> 19) % BUCKETS;
}

INLINE bool may_be_sampled(const void *block)
{
    return __builtin_expect(
        atomic_load_explicit(&places_in_use[bucket_of(block)], memory_order_relaxed), 0);
}

/* Before the block is freed, while no other thread can get its address. */
SELDOM void forget(const void *block)
{
    size_t bucket = bucket_of(block);
    for (unsigned place = 0; block && place < BUCKET_PLACES; place++) {
        if (sampled[bucket][place] == block) {
            sampled[bucket][place] = NULL;
            places_in_use[bucket] &= ~(1U << place);
            handover_report(HEAP_FREED, block, 0);
        }
    }
}

static bool remember(const void *block)
{
    size_t bucket = bucket_of(block);
    forget(block); /* The last one here may have been freed in a way that we do not see. */
    for (unsigned place = 0; place < BUCKET_PLACES; place++) {
        if (!(atomic_fetch_or(&places_in_use[bucket], 1U << place) & 1U << place)) {
            sampled[bucket][place] = block;
            return true;
        }
    }
    handover_count_loss();
    return false;
}

/* The distance to the next sample is exponential: -ln(u) for a uniform u, here without libm. */
static int64_t draw_distance(uint64_t interval)
{
    uint64_t bits = handover_random() | 1;
    int halvings = __builtin_clzll(bits);
    double rest = (double)(bits << halvings >> 11) * 0x1p-53;
    double x = (1 - rest) / (1 + rest);
    double series = 1 + x * x * (1.0 / 3 + x * x * (1.0 / 5 + x * x / 7));
    return (int64_t)((halvings * LN_2 + 2 * x * series) * (double)interval);
}

/* For an allocation that has used up the counter. The distance has no memory, so it is redrawn. */
SELDOM void *consider(void *block, size_t size, enum heap_allocator allocator)
{
    counter.depth++;
    uint64_t interval = handover_interval();
    if (interval && !counter.interval) {
        counter.interval = interval;
        counter.bytes_beyond = draw_distance(interval);
    }
    if (interval && -counter.bytes_left > counter.bytes_beyond &&
        (allocator == HEAP_MMAP ? (has_sampled_mapping = true) : remember(block)))
        handover_sample(&(struct heap_message){.kind = HEAP_SAMPLED,
                                               .address = (uintptr_t)block,
                                               .size = size,
                                               .allocator = allocator,
                                               .sees_python = sees_python,
                                               .interval = counter.interval});
    int64_t distance = interval ? draw_distance(interval) : MOST_BYTES_UNCHECKED / 64;
    counter.interval = interval;
    counter.bytes_left = distance < MOST_BYTES_UNCHECKED ? distance : MOST_BYTES_UNCHECKED;
    counter.bytes_beyond = distance - counter.bytes_left;
    counter.depth--;
    return block;
}

/* Each call of a real allocator stands between these two. */
INLINE void enter(const void *old)
{
    if (old && may_be_sampled(old))
        forget(old);
    counter.depth++;
}

INLINE void *leave(void *block, size_t size, enum heap_allocator allocator)
{
    if (--counter.depth || !block)
        return block;
    counter.bytes_left -= (int64_t)size;
    return counter.bytes_left < 0 ? consider(block, size, allocator) : block;
}

/* The malloc family. C++'s new, strdup and reallocarray call these. */

#define REAL_FUNCTIONS(F)                                                                 \
    F(mmap)                                                                               \
    F(mremap)                                                                             \
    F(munmap) F(free) F(calloc) F(realloc) F(posix_memalign) F(aligned_alloc) F(memalign) \
        F(valloc) F(malloc)
#define DECLARE_REAL(name) static __typeof__(name) *real_##name;
#define FIND_REAL(name) real_##name = dlsym(RTLD_NEXT, #name);

REAL_FUNCTIONS(DECLARE_REAL)

/* This happens before any thread starts. False for the calloc of an old dlsym, which copes. */
SELDOM bool find_real_functions(void)
{
    static bool has_begun;
    if (has_begun)
        return false;
    has_begun = true;
    REAL_FUNCTIONS(FIND_REAL)
    return true;
}

#define HAS_REAL(name) (__builtin_expect(real_##name != NULL, true) || find_real_functions())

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
    if (may_be_sampled(block))
        forget(block);
    if (HAS_REAL(free))
        real_free(block);
}

/* Mappings. They can be given back in parts, so it is rec that keeps their ranges. */

/* The starts of recent mappings that were counted. mremap does not say whether one has a file. */
static void *_Atomic counted_mappings[1021];
#define MAPPING_AT(start) counted_mappings[(uintptr_t)(start) % 1021]

static void unmapped(const void *start, size_t size)
{
    if (has_sampled_mapping)
        handover_report(HEAP_UNMAPPED, start, size);
}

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
        unmapped(start, size);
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
        unmapped(old, old_size);
    return leave_mapping(start, size, MAPPING_AT(old) == old);
}

EXPORTED int munmap(void *start, size_t size)
{
    (void)HAS_REAL(munmap);
    unmapped(start, size);
    return real_munmap(start, size);
}

/* CPython. These are its PyMemAllocatorEx, PyObjectArenaAllocator and PyMemAllocatorDomain. */

struct python_allocator {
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

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECT = 2
};

__attribute__((weak)) void PyMem_GetAllocator(int domain, struct python_allocator *allocator_ret);
__attribute__((weak)) void PyMem_SetAllocator(int domain, struct python_allocator *allocator);
__attribute__((weak)) void PyObject_GetArenaAllocator(struct arena_allocator *allocator_ret);
__attribute__((weak)) void PyObject_SetArenaAllocator(struct arena_allocator *allocator);

static struct python_allocator real_python[DOMAIN_OBJECT + 1];
static struct arena_allocator real_arenas;

/* Each hook's context is the real allocator of its domain. */

static void *python_malloc(void *context, size_t size)
{
    const struct python_allocator *real = context;
    enter(NULL);
    return leave(real->malloc(real->context, size), size, HEAP_PYTHON);
}

static void *python_calloc(void *context, size_t count, size_t size)
{
    const struct python_allocator *real = context;
    enter(NULL);
    return leave(real->calloc(real->context, count, size), count * size, HEAP_PYTHON);
}

static void *python_realloc(void *context, void *old, size_t size)
{
    const struct python_allocator *real = context;
    enter(old);
    return leave(real->realloc(real->context, old, size), size, HEAP_PYTHON);
}

static void python_free(void *context, void *block)
{
    const struct python_allocator *real = context;
    if (may_be_sampled(block))
        forget(block);
    real->free(real->context, block);
}

/*
 * CPython chooses its allocators as it starts, which would undo hooks that came earlier. It has
 * chosen when it first needs an arena, and has no second thread yet.
 */
static void *allocate_arena(void *context, size_t size)
{
    bool is_first = !real_python[DOMAIN_OBJECT].malloc;
    for (int domain = DOMAIN_MEMORY; is_first && domain <= DOMAIN_OBJECT; domain++) {
        PyMem_GetAllocator(domain, &real_python[domain]);
        PyMem_SetAllocator(domain,
                           &(struct python_allocator){&real_python[domain], python_malloc,
                                                      python_calloc, python_realloc, python_free});
    }
    /* The first is for a call that came before the hooks. Its objects will be counted. */
    counter.depth += is_first;
    void *arena = real_arenas.allocate(context, size);
    counter.depth -= is_first;
    return arena;
}

static __attribute__((constructor)) void await_python(void)
{
    sees_python = PyMem_GetAllocator && PyMem_SetAllocator && PyObject_GetArenaAllocator &&
                  PyObject_SetArenaAllocator;
    if (!sees_python)
        return;
    PyObject_GetArenaAllocator(&real_arenas);
    PyObject_SetArenaAllocator(
        &(struct arena_allocator){real_arenas.context, allocate_arena, real_arenas.free});
}
