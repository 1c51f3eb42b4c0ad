/*
 * The board: memory that rec shares with every process that has loaded the library. Threads post
 * messages in its slots without a lock, so one that is stopped or killed holds up no other. Any of
 * these processes can write to it, so rec trusts nothing there.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "recorder/heap_message.h"

/* LD_PRELOAD starts with this and a descriptor. The dot keeps it apart from the program's names. */
#define PRELOAD_PATH "/proc/self/./fd/"

/* Programs choose low or round numbers for their descriptors, and shells those around 255. */
#define PRELOAD_LOWEST_FD 217

#define BOARD_SLOTS 2048U
#define BOARD_CLOSED 0x40000000U /* The kernel's FUTEX_OWNER_DIED. */

#define SLOT_IS_HELD 1U
#define SLOT_HAS_SLEEPER 2U

struct board_slot {
    _Atomic uint32_t holder; /* A futex. 0 if the slot is free; else a ticket above those bits. */
    struct heap_message message;
};

struct board {
    _Atomic uint32_t recorder;   /* A robust futex: it has BOARD_CLOSED once rec is done or dead. */
    _Atomic uint32_t bell;       /* A futex that rises when rec should look at the slots. */
    _Atomic uint32_t is_stalled; /* A thread has waited in vain. None waits until rec clears it. */
    _Atomic uint32_t only_pid;   /* With --no-subprocesses; else 0. */
    _Atomic uint64_t interval;   /* The mean bytes between two samples. */
    _Atomic uint64_t tickets;    /* The last that was drawn. Ticket N has slot N % BOARD_SLOTS. */
    _Atomic uint64_t seed;       /* Counts up, for random numbers. */
    _Atomic uint64_t lost;       /* Messages that were dropped. */
    _Atomic uint64_t posted[BOARD_SLOTS / 64]; /* A bit for each slot whose message is whole. */
    struct board_slot slots[BOARD_SLOTS];
};

/* One of rec's descriptors. Its pid may be reused, so the path counts only with the identity. */
struct board_file {
    char path[48];
    uint64_t device;
    uint64_t inode;
    uint64_t owner;
};

/* rec appends this to the library's file. */
struct board_directions {
    struct board_file library;
    struct board_file board;
};

/* Sleeps if the word has this value. The numbers are the kernel's: musl lacks its headers. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, 0, value, limit);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, 1, INT_MAX);
}

static inline void board_ring(struct board *board)
{
    board->bell++;
    futex_wake(&board->bell);
}
