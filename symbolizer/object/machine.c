#include "symbolizer/object/machine.h"

#include <elf.h>

#include "formats/base/cleanup.h"
#include "formats/object/aarch64_code.h"

/* It is `[endbr64] [bnd] jmp *slot(%rip)`. */
static uint64_t x86_64_stub_slot(struct cursor stub, uint64_t address)
{
    enum {
        ENDBR64 = 0x1e0ff3,
        BND = 0xf2,
        JUMP_INDIRECT = 0x25ff,
    };
    struct cursor ahead = stub;
    if (cursor_uint(&ahead, 3) == ENDBR64)
        cursor_u32(&stub);
    ahead = stub;
    if (cursor_u8(&ahead) == BND)
        stub = ahead;
    bool is_jump = cursor_u16(&stub) == JUMP_INDIRECT;
    int32_t distance = (int32_t)cursor_u32(&stub);
    return is_jump && !stub.failed ? address + stub.offset + (uint64_t)(int64_t)distance : 0;
}

const struct machine *machine_find(uint16_t number)
{
    static const struct machine machines[] = {
        {EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64, R_X86_64_32,
         x86_64_stub_slot},
        {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64, R_AARCH64_ABS32,
         aarch64_stub_slot},
    };
    for (size_t i = 0; i < ARRAY_COUNT(machines); i++) {
        if (machines[i].number == number)
            return &machines[i];
    }
    return NULL;
}
