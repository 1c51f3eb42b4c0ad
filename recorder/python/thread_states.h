/*
 * Which of CPython's thread states belong to which of the system's threads.
 *
 * An interpreter lists its thread states newest first. So what is new is found by walking from the
 * head to the first state that was seen before, which is nearly always the head itself.
 */
#pragma once

#include "formats/base/map.h"
#include "recorder/python/layouts.h"
#include "recorder/python/objects.h"

/* The most states of one thread that are read: one for each interpreter that it has entered. */
#define MAX_STATES_PER_THREAD 16
#define MAX_INTERPRETERS 1024

/* The fields of a PyThreadState; 0 for those that the version lacks. */
struct thread_state {
    uint64_t address;
    uint64_t previous;
    uint64_t next;
    uint64_t interpreter;
    uint64_t serial;
    uint64_t ident;
    uint64_t tid;
    uint64_t frame;
    uint64_t cframe;
    uint64_t context;
    uint64_t executor;
    uint64_t chunk;
    uint64_t chunk_top;
    uint64_t chunk_limit;
    bool is_claimed;  /* Its ids are its own thread's, no longer those of the one that made it. */
    bool is_attached; /* It holds the GIL, or in a free-threaded build may run. */
    bool is_in_main_interpreter;
};

/* A state has a CFrame of its own, which ends the chain. 3.10 leaves its link uninitialized. */
static inline bool thread_state_holds(const struct thread_state *state, uint64_t cframe)
{
    return cframe - state->address < LAYOUT_MAX_SPAN;
}

/* Set the first three members; the rest start as zero. */
struct thread_states {
    uint64_t interpreters; /* As in struct located_python. */
    uint64_t current;
    const struct map *threads; /* Borrowed. Its keys are the ids of the living threads. */
    os_tid main_tid;
    int pthread_tid_offset;
    uint64_t scan_count;
    struct map by_address; /* Owns the records. */
    struct map founders;   /* Its keys are the oldest state of each subinterpreter. */
    struct map by_tid;     /* To the first of a thread's records. */
};

void thread_states_deinit(struct thread_states *states);

/* Reads the living states of a thread, and returns how many. */
size_t thread_states_of(struct thread_states *states, const struct reader *reader, os_tid tid,
                        struct thread_state found_ret[MAX_STATES_PER_THREAD]);

/*
 * The same with fewer reads, for a caller that can tell which states to doubt. The memory of a
 * deleted state can go on looking like one. If it looks attached, it also hides any newer state.
 */
size_t thread_states_presumed_of(struct thread_states *states, const struct reader *reader,
                                 os_tid tid, struct thread_state found_ret[MAX_STATES_PER_THREAD]);

/* Forgets a state if its interpreter no longer lists it, and says whether it did. */
bool thread_states_drop_if_deleted(struct thread_states *states, const struct reader *reader,
                                   const struct thread_state *state);

void thread_states_forget_thread(struct thread_states *states, os_tid tid);

/* Learns of the states that are new. */
void thread_states_update(struct thread_states *states, const struct reader *reader);

/* Walks all the lists, and forgets the states that are in none. */
void thread_states_rescan(struct thread_states *states, const struct reader *reader);

/* The thread's `ident`, as its newest known state has it, or 0. */
uint64_t thread_states_ident(const struct thread_states *states, os_tid tid);

/* The oldest interpreter, or 0 while there is none. */
uint64_t thread_states_main_interpreter(const struct thread_states *states,
                                        const struct reader *reader);
