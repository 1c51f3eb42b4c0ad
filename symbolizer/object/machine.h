/* What differs between the ELF files of two architectures. Every build of symb reads them all. */
#pragma once

#include "formats/base/cursor.h"

struct machine {
    uint16_t number; /* e_machine */

    /* Types of relocation. The first two fill slots of the global offset table. */
    uint32_t jump_slot;
    uint32_t global_slot;
    uint32_t absolute_64;
    uint32_t absolute_32;

    /* The slot that the PLT stub at an address jumps through, or 0. */
    uint64_t (*stub_slot)(struct cursor stub, uint64_t address);
};

/* Null for any other. */
const struct machine *machine_find(uint16_t number);
