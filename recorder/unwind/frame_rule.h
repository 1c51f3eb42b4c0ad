/*
 * How to get from the registers of a frame to those of its caller. Unwind tables of every format,
 * and code that has none, are compiled to this plain data, so that a step interprets nothing.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "recorder/event.h"

enum rule_kind {
    RULE_NONE,   /* Nothing is known. */
    RULE_CALL,   /* The caller's pc is a return address. */
    RULE_SIGNAL, /* The caller was interrupted, perhaps on another stack. */
    RULE_ROOT,   /* The thread began here. */
};

/* As a base: the canonical frame address, which is the caller's stack pointer. */
#define RULE_CFA REGISTER_COUNT

struct saved_register {
    int32_t offset;
    uint8_t target;
    uint8_t base;  /* A register, or RULE_CFA. */
    bool is_value; /* base + offset is the value itself, not where it is stored. */
    uint8_t unused;
};

/* Has no padding, so that rules can be compared as bytes. Start from a zeroed one. */
struct frame_rule {
    uint8_t kind;    /* enum rule_kind */
    bool is_derived; /* From the code and not from a table, so its result is to be checked. */

    /* CFA = base + index * scale + offset; if indirect, what is stored there, + addend. */
    uint8_t cfa_base;
    uint8_t cfa_index;
    uint8_t cfa_scale;
    bool cfa_is_indirect;
    uint16_t saved_count;
    int32_t cfa_offset;
    int32_t cfa_addend;

    uint64_t kept; /* A bit for each register that the caller has the same. */
    struct saved_register saved[REGISTER_COUNT];
};

static inline void frame_rule_save(struct frame_rule *rule, unsigned target, unsigned base,
                                   int32_t offset, bool is_value)
{
    rule->saved[rule->saved_count++] =
        (struct saved_register){offset, (uint8_t)target, (uint8_t)base, is_value, 0};
}

/* The copied stacks of one snapshot. */
struct stack_reader {
    const struct stack_copy *copies; /* Two of them. Borrowed. */
    uint64_t highest;                /* The end of the highest word that was read. */
};

static inline bool stack_read(struct stack_reader *reader, uint64_t address, uint64_t *value_ret)
{
    for (const struct stack_copy *copy = reader->copies; copy < reader->copies + 2; copy++) {
        uint64_t offset = address - copy->address;
        if (offset < copy->memory.size && copy->memory.size - offset >= sizeof(*value_ret)) {
            memcpy(value_ret, (const uint8_t *)copy->memory.data + offset, sizeof(*value_ret));
            reader->highest = MAX_OF(reader->highest, address + sizeof(*value_ret));
            return true;
        }
    }
    return false;
}

static inline bool registers_know(const struct registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

/* For RULE_CALL and RULE_SIGNAL. False if the caller's pc or stack pointer cannot be had. */
MUST_USE bool frame_rule_apply(const struct frame_rule *rule, struct stack_reader *reader,
                               const struct registers *frame, struct registers *caller_ret);
