/*
 * Truth: block N has 64 MiB + N pages, so it is always sampled and its size names it. Each is
 * listed on standard output, as "SIZE kept" or "SIZE freed". No other large block counts. None is
 * touched.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE ((size_t)64 << 20)
#define PAGE ((size_t)64 << 10) /* The largest that a kernel has. */
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define WRITABLE (PROT_READ | PROT_WRITE)

static void *volatile last;

static size_t next_size(const char *fate)
{
    static size_t count;
    size_t size = LARGE + ++count * PAGE;
    dprintf(STDOUT_FILENO, "%zu %s\n", size, fate);
    return size;
}

static void *checked(void *block)
{
    if (!block || block == MAP_FAILED)
        abort();
    last = block;
    return last;
}

static void use_malloc(void)
{
    void *block;
    checked(malloc(next_size("kept")));
    checked(calloc(next_size("kept") / 8, 8));
    checked(aligned_alloc(4096, next_size("kept")));
    checked(memalign(4096, next_size("kept")));
    checked(posix_memalign(&block, 4096, next_size("kept")) ? NULL : block);
    free(checked(malloc(next_size("freed"))));
    block = checked(realloc(NULL, next_size("freed")));
    checked(realloc(block, next_size("kept")));
}

static void use_mappings(void)
{
    checked(mmap(NULL, next_size("kept"), WRITABLE, ANONYMOUS, -1, 0));
    size_t size = next_size("freed");
    munmap(checked(mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0)), size);

    size = next_size("freed");
    char *start = checked(mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0));
    checked(mremap(start, size, next_size("kept"), MREMAP_MAYMOVE));

    size = next_size("freed");
    start = checked(mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0));
    checked(mmap(start, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0));

    /* A hole leaves two parts, of 40 MiB and of 20 MiB. */
    size = next_size("freed");
    start = checked(mmap(NULL, size, WRITABLE, ANONYMOUS, -1, 0));
    munmap(start + (40 << 20), size - (60 << 20));

    checked(mmap(NULL, LARGE, PROT_NONE, ANONYMOUS, -1, 0));
    checked(mmap(NULL, LARGE, WRITABLE, ANONYMOUS | MAP_NORESERVE, -1, 0));
    start = checked(mmap(NULL, LARGE, WRITABLE, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0));
    checked(mremap(start, LARGE, 2 * LARGE, MREMAP_MAYMOVE));
}

static void *in_thread(void *block)
{
    free(block);
    return checked(malloc(next_size("kept")));
}

int main(void)
{
    use_malloc();
    use_mappings();
    pthread_t thread;
    void *kept;
    if (pthread_create(&thread, NULL, in_thread, checked(malloc(next_size("freed")))) ||
        pthread_join(thread, &kept))
        abort();

    /* A child frees only its own copy. */
    if (fork() == 0) {
        free(kept);
        checked(malloc(next_size("kept")));
        _exit(0);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
