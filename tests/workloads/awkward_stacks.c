/*
 * Known answer: all the time is spent under main, in the chain that the first argument names.
 *
 *     handler   outer > interrupted > (a signal, on its own stack) > on_signal > spin
 *     sleeper   outer > roomy > (a sleep), over the records of an earlier outer > stale > roomy
 *     jit       outer > (code made at run time, named jitted in a perf map) > spin
 *     library   outer > library_spin, of the library named next, which is first deleted
 *     cut       outer > library_spin, and afterwards the library's file is cut to nothing
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* An emulated machine needs longer to take a few samples. */
#ifndef STRETCH
#define STRETCH 1
#endif

#define APART __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void library_spin(void);

APART static void spin(void)
{
    for (clock_t end = clock() + STRETCH * CLOCKS_PER_SEC / 4; clock() < end;) {
        for (int i = 0; i < 100000; i++)
            KEEP(i);
    }
}

APART void library_spin(void)
{
    spin();
    KEEP(0);
}

APART static void on_signal(int number)
{
    spin();
    KEEP(number);
}

APART static void interrupted(void)
{
    static char memory[65536];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1))
        abort();
    KEEP(0);
}

APART static void roomy(long nanoseconds)
{
    char untouched[4096];
    KEEP(untouched);
    nanosleep(&(struct timespec){0, nanoseconds}, NULL);
    KEEP(untouched);
}

APART static void stale(void)
{
    char padding[512];
    KEEP(padding);
    roomy(0);
    KEEP(padding);
}

APART static void doze(void)
{
    for (int i = 0; i < 15; i++)
        usleep(20000);
    KEEP(0);
}

static void (*make_jitted(void))(void (*)(void))
{
    /* push %rbx; call *%rdi; pop %rbx; ret */
    static const unsigned char code[] = {0x53, 0xff, 0xd7, 0x5b, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (page == MAP_FAILED || !map)
        abort();
    memcpy(page, code, sizeof(code));
    fprintf(map, "%p 1000 replaced\nnonsense\n%p 5 jitted\r\n%p 5 unfinished", page, page, page);
    if (fclose(map) || puts(path) < 0)
        abort();
    return (void (*)(void (*)(void)))page;
}

static void (*load(const char *path))(void)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        abort();
    return (void (*)(void))dlsym(library, "library_spin");
}

APART static int outer(const char *mode, const char *path)
{
    if (strcmp(mode, "handler") == 0) {
        interrupted();
    } else if (strcmp(mode, "sleeper") == 0) {
        stale();
        for (int i = 0; i < STRETCH; i++)
            roomy(400000000);
    } else if (strcmp(mode, "jit") == 0) {
        /* The code is made after the profiler's first look, and is never the leaf. */
        usleep(50000);
        void (*jitted)(void (*)(void)) = make_jitted();
        jitted(doze);
        jitted(spin);
    } else if (strcmp(mode, "library") == 0) {
        void (*function)(void) = load(path);
        unlink(path);
        function();
    } else {
        load(path)();
        /* The library's destructors are gone with its code. */
        _exit(truncate(path, 0));
    }
    KEEP(0);
    return 0;
}

int main(int argc, char **argv)
{
    int status = argc > 1 ? outer(argv[1], argv[2]) : 2;
    KEEP(0);
    return status;
}
