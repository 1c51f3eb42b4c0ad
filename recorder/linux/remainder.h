/* The part of a system call that a stop cut off, as the calls that complete it. */
#pragma once

#include "formats/base/vector.h"
#include "recorder/linux/system_call.h"
#include "recorder/os_types.h"

struct remainder_piece {
    uint64_t address;
    uint64_t count;
};

/* A zeroed one is empty. */
struct remainder {
    struct system_call call; /* Makes one piece, once these two arguments are filled in. */
    int address_argument;    /* -1 if the kernel keeps the position itself. */
    int count_argument;
    uint64_t item_size; /* In bytes, of what the call counts. */
    VECTOR(struct remainder_piece) pieces;
    size_t next_piece;
    bool repeats;   /* There are no pieces: the whole call is made again. */
    int64_t result; /* What the program is told if it ends now. */
};

/*
 * Looks at a call of a stopped thread that returned `result`. True if an undisturbed call would
 * have gone on, and a restart will not do. A short count is the proper answer of a non-blocking
 * pipe.
 */
bool remainder_plan(struct remainder *remainder, os_tid tid, const struct system_call *call,
                    int64_t result);

/* The call to make next. False if nothing remains. */
bool remainder_next_call(const struct remainder *remainder, struct system_call *call_ret);

/* Takes that call's result. True if it moved all that it was asked to. */
bool remainder_advance(struct remainder *remainder, int64_t result);

void remainder_deinit(struct remainder *remainder);
