/* Decodes of an x86-64 instruction what bears on the stack, the general registers and the flow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/arch/arch.h"

#define INSTRUCTION_MOST_BYTES 15U

enum operation {
    OPERATION_STOP,  /* Invalid, unknown, cut short, or a trap. */
    OPERATION_OTHER, /* Changes no general register but those in `changed`. */
    OPERATION_PUSH,  /* Of the source. */
    OPERATION_POP,   /* Into the target. */
    OPERATION_MOVE,  /* 64 bits, from the source to the target. */
    OPERATION_LEA,
    OPERATION_ADD, /* The immediate, to a 64-bit target register. */
    OPERATION_AND, /* Likewise. */
    OPERATION_LEAVE,
    OPERATION_RETURN,
    /* To the source; without one, by the immediate from the next instruction. */
    OPERATION_CALL,
    OPERATION_JUMP,
    OPERATION_BRANCH,
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_MEMORY, /* At base + offset. REGISTER_PC is the next instruction. */
    OPERAND_OTHER,  /* Memory at an address of another form. */
};

struct operand {
    enum operand_kind kind;
    enum arch_register base;
    int32_t offset;
};

struct instruction {
    enum operation operation;
    unsigned length;
    struct operand target;
    struct operand source;
    int64_t immediate;
    uint32_t changed; /* A bit for each enum arch_register. May name too many, never too few. */
};

struct instruction instruction_decode(const uint8_t *bytes, size_t size);
