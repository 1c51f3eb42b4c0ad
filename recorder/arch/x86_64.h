/* What the recorder knows of x86-64. Registers have their DWARF numbers. */
#pragma once

#include <stdint.h>

#define ARCH_NAME "x86_64"
#define ARCH_PAGE_SIZE 4096U

/* Code may keep data this far below the stack pointer, and unwind rules may refer to it. */
#define ARCH_RED_ZONE 128U

enum arch_register {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_RSP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_RIP,
    REGISTER_COUNT,

    REGISTER_FRAME = REGISTER_RBP,
    REGISTER_STACK = REGISTER_RSP,
    REGISTER_PC = REGISTER_RIP,
};

#define REGISTERS_ALL ((1U << REGISTER_COUNT) - 1)

/* What a function leaves alone under both the System V and the Windows convention. */
#define REGISTERS_PRESERVED                                                              \
    (1U << REGISTER_RBX | 1U << REGISTER_RBP | 1U << REGISTER_R12 | 1U << REGISTER_R13 | \
     1U << REGISTER_R14 | 1U << REGISTER_R15)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* Bit N is set if values[N] holds. A sleeper gives only its stack and pc. */
};
