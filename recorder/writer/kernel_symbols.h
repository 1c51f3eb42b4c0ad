/* The names of the kernel's code, read when the first is needed. */
#pragma once

#include "recorder/writer/epoch.h"
#include "recorder/writer/symbol_list.h"

/* A zeroed table is ready. */
struct kernel_symbols {
    bool was_read;
    struct symbol_list list; /* By address. Empty where the kernel hides its addresses. */
    uint32_t epoch;
    struct map declared; /* Pairs of a mapping id and an index, in that epoch. */
};

void kernel_symbols_deinit(struct kernel_symbols *table);

/* Replaces the content with the lines of the file: ADDRESS TYPE NAME. */
void kernel_symbols_read(struct kernel_symbols *table, int fd);

/* Declares the symbol around the address, if there is one, once in an epoch. */
void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch);
