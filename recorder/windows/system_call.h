/*
 * What a thread's pc says of the system call that it is in. Every process has the libraries that
 * make system calls at the same address, so our own copies tell.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SYSTEM_CALL_LIBRARIES 2
#define MOST_WAITING_CALLS 24

struct system_calls {
    struct {
        uint64_t start;
        uint64_t end;
    } code[SYSTEM_CALL_LIBRARIES];
    uint64_t waiting_stubs[MOST_WAITING_CALLS];
    size_t waiting_count;
};

enum system_call {
    SYSTEM_CALL_NONE,
    SYSTEM_CALL_WAITS, /* It does nothing else. */
    SYSTEM_CALL_OTHER, /* It may work or wait, as a read does. */
};

void system_calls_init(struct system_calls *calls);
enum system_call system_calls_classify(const struct system_calls *calls, uint64_t pc);
