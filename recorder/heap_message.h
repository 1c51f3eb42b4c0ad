/* What the preloaded library tells the sampler. The program can forge any of it. */
#pragma once

#include <stdint.h>

/* The library is a file in memory. This is its name, and its path among a process's mappings. */
#define HEAP_LIBRARY_NAME "rawprof-memory"
#define HEAP_LIBRARY_PATH "/memfd:" HEAP_LIBRARY_NAME

enum heap_message_kind {
    HEAP_SAMPLED,  /* An allocation was sampled, and its thread waits to have its stack copied. */
    HEAP_FREED,    /* A sampled block is about to be freed. Has `address`. */
    HEAP_UNMAPPED, /* Has `address` and `size`, which may cover any part of any mappings. */
    HEAP_FINISHED, /* The interpreter has begun its clean-up. The word at `address` is `proof`. */
};

/* As HeapChange.Allocator of schema/raw.proto. */
enum heap_allocator {
    HEAP_MALLOC,
    HEAP_PYTHON,
    HEAP_MMAP,
};

struct heap_message {
    uint32_t kind;
    uint32_t pid;
    uint64_t address;
    uint64_t size;

    /* The rest is for HEAP_SAMPLED. */
    uint32_t tid;
    uint16_t allocator;
    uint16_t sees_python; /* CPython's symbols were there when the library was loaded. */
    uint64_t interval;    /* The mean bytes between two samples, when this one was drawn. */
    /* Of a frame that has saved every other register that unwinding needs. */
    uint64_t pc;
    uint64_t frame_pointer;
    uint64_t stack_pointer;
    uint64_t proof; /* The word at stack_pointer has this value for as long as the thread waits. */
};
