/*
 * The library that `rec --memory` preloads counts bytes, samples allocations at random, and has rec
 * copy the stack of each. It knows nothing of frames, and takes no lock.
 *
 * One build serves glibc and musl: it names no version of a symbol, and calls only what both have.
 * Its state is global, since the functions that it stands in for have no context.
 *
 * This is its link to rec. Only handover_open_library changes errno.
 */
#pragma once

#include <stddef.h>
#include <string.h>

#include "recorder/linux/preload/board.h"

#define EXPORTED __attribute__((visibility("default")))
#define VARIABLE "LD_PRELOAD="

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#pragma GCC visibility push(hidden)

/*
 * Opens the board, unless it is open. Returns the descriptor of the library's file, and the entry
 * of the environment that names it; or -1 if there is none.
 */
int handover_start(char ***entry_ret);

/* A new descriptor of the library's file, closed on exec; or -1 if no child is to be sampled. */
int handover_open_library(void);

/* The mean bytes between two samples; 0 while none is wanted. */
uint64_t handover_interval(void);

/* Random bits. Only after handover_interval has been above 0, as is the next. */
uint64_t handover_random(void);

/* Counts a sample that had to be dropped. */
void handover_count_loss(void);

/* Returns when rec has copied the caller's stack, or has failed to for half a second. */
void handover_sample(struct heap_message *message);

/* For HEAP_FREED and HEAP_UNMAPPED. It waits only if the board is full. */
void handover_report(enum heap_message_kind kind, const void *address, size_t size);

#pragma GCC visibility pop
