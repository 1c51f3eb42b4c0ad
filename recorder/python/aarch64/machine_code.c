#include "recorder/python/machine_code.h"

#include "formats/object/aarch64_code.h"

size_t machine_code_references(const struct target *target, uint64_t function,
                               uint64_t references_ret[MACHINE_CODE_MAX_REFERENCES])
{
    uint32_t code[48];
    uint64_t pages[32] = {0}; /* What adrp last put in each register. */
    size_t count = 0;
    if (!target_read(target, function, code, sizeof(code)))
        return 0;
    for (size_t i = 0; i < ARRAY_COUNT(code) && count < MACHINE_CODE_MAX_REFERENCES; i++) {
        uint64_t page = pages[aarch64_first_source(code[i])];
        if (aarch64_is_adrp(code[i]))
            pages[aarch64_target(code[i])] = aarch64_adrp_page(code[i], function + 4 * i);
        else if (page && aarch64_is_add(code[i]))
            references_ret[count++] = page + aarch64_immediate(code[i]);
        else if (page && aarch64_is_load(code[i]))
            references_ret[count++] = page + 8 * aarch64_immediate(code[i]);
    }
    return count;
}
