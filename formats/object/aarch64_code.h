/* The few aarch64 instructions with which code finds its data, and a PLT stub its function. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/cursor.h"

static inline unsigned aarch64_target(uint32_t instruction)
{
    return instruction & 31;
}

static inline unsigned aarch64_first_source(uint32_t instruction)
{
    return instruction >> 5 & 31;
}

/* Of an add, or in words of a load. */
static inline uint64_t aarch64_immediate(uint32_t instruction)
{
    return instruction >> 10 & 0xfff;
}

static inline int64_t aarch64_signed_field(uint32_t instruction, unsigned lowest, unsigned width)
{
    return (int32_t)(instruction << (32 - lowest - width)) >> (32 - width);
}

/* add Xd, Xn, #immediate */
static inline bool aarch64_is_add(uint32_t instruction)
{
    return (instruction & 0xffc00000) == 0x91000000;
}

/* ldr Xt, [Xn, #immediate] */
static inline bool aarch64_is_load(uint32_t instruction)
{
    return (instruction & 0xffc00000) == 0xf9400000;
}

static inline bool aarch64_is_adrp(uint32_t instruction)
{
    return (instruction & 0x9f000000) == 0x90000000;
}

/* The instruction counts in 4 KiB, whatever the size of a page. */
static inline uint64_t aarch64_adrp_page(uint32_t instruction, uint64_t address)
{
    int64_t distance = aarch64_signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
    return ((address >> 12) + (uint64_t)distance) << 12;
}

/* The slot that a stub jumps through, or 0. It starts `[bti c] adrp x16; ldr x17, [x16, #n]`. */
static inline uint64_t aarch64_stub_slot(struct cursor stub, uint64_t address)
{
    const uint32_t bti_c = 0xd503245f;
    uint32_t page = cursor_u32(&stub);
    if (page == bti_c) {
        page = cursor_u32(&stub);
        address += sizeof(page);
    }
    uint32_t load = cursor_u32(&stub);
    if (!aarch64_is_adrp(page) || aarch64_target(page) != 16 || !aarch64_is_load(load) ||
        aarch64_first_source(load) != 16 || aarch64_target(load) != 17)
        return 0;
    return aarch64_adrp_page(page, address) + 8 * aarch64_immediate(load);
}
