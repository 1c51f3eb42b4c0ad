/*
 * Which thread runs which of asyncio's loops. The tasks of a loop that is not running wait for
 * nothing: it has been stopped, or this process has only inherited it in a fork.
 */
#pragma once

#include "formats/base/vector.h"
#include "recorder/python/thread_states.h"

struct loop {
    uint64_t address;
    uint64_t thread_state; /* 0 if it is not running. */
    os_tid tid;
};

/* Zeroed at first. */
struct loops {
    VECTOR(struct loop) known;
    int dict_offset; /* To 3.12: of a thread state's dict; 0 until it is found. */
};

/* Begins a look. Returns whether a loop that was running has stopped. */
bool loops_check(struct loops *loops, const struct reader *reader,
                 const struct thread_states *states);

/* The process's own id for the thread that runs it, or 0. */
os_tid loops_find_thread(struct loops *loops, const struct reader *reader,
                         struct thread_states *states, uint64_t loop);

bool loops_any_runs(const struct loops *loops);
