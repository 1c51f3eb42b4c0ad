#include "recorder/python/machine_code.h"

size_t machine_code_references(const struct target *target, uint64_t function,
                               uint64_t references_ret[MACHINE_CODE_MAX_REFERENCES])
{
    uint8_t code[128];
    size_t count = 0;
    if (!target_read(target, function, code, sizeof(code)))
        return 0;
    for (int at = 0; at + 7 <= (int)sizeof(code) && count < MACHINE_CODE_MAX_REFERENCES; at++) {
        bool is_wide = (code[at] & 0xf8) == 0x48;
        bool is_mov_or_lea = code[at + 1] == 0x8b || code[at + 1] == 0x8d;
        bool is_rip_relative = (code[at + 2] & 0xc7) == 0x05;
        if (is_wide && is_mov_or_lea && is_rip_relative)
            references_ret[count++] =
                function + (uint64_t)(at + 7 + (int64_t)field_i32(code, at + 3));
        else if ((code[at] & 0xf8) == 0xb8 && function <= UINT32_MAX) /* mov $address, %r32 */
            references_ret[count++] = (uint32_t)field_i32(code, at + 1);
    }
    return count;
}
