/* Saves the names of the kernel's code, which no file will have later. */
#pragma once

#include "recorder/os_kernel_names.h"
#include "recorder/writer/epoch.h"

/* A zeroed table is ready. */
struct kernel_symbols {
    bool was_opened;
    struct os_kernel_names *names;
    uint32_t epoch;
    struct map declared; /* Pairs of a mapping id and the low half of a start, in that epoch. */
};

void kernel_symbols_deinit(struct kernel_symbols *table);

/* Declares the symbol around the address, if there is one, once in an epoch. */
void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch);
