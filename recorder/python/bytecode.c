#include "recorder/python/bytecode.h"

void bytecode_put_calls(const char *opcodes, const uint8_t *bytecode, size_t size,
                        struct buffer *out)
{
    for (size_t start = 0, end; start < size; start = end) {
        char kind = opcodes[bytecode[start]];
        bool is_call = kind >= 'A';
        size_t cache_entries = (size_t)(kind - (is_call ? 'A' : '0'));
        end = start + (1 + cache_entries) * BYTECODE_UNIT;
        if (is_call) {
            buffer_put_u32(out, (uint32_t)start);
            buffer_put_u32(out, (uint32_t)end);
        }
    }
}
