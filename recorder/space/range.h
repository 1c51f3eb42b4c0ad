/* A range of a process's memory. Integers only, since the BPF program uses it too. */
#pragma once

#include <stdint.h>

struct memory_range {
    uint64_t address;
    uint64_t size;
};
