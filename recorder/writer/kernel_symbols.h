/* The names of the kernel's code. The kernel is slow to list them, so no more are read than needed.
 */
#pragma once

#include "recorder/writer/epoch.h"
#include "recorder/writer/symbol_list.h"

/* A zeroed table is ready. */
struct kernel_symbols {
    bool was_opened;
    int fd;                  /* Lines of ADDRESS TYPE NAME. -1 once they are all read. */
    struct buffer text;      /* Read and not yet parsed. */
    struct symbol_list list; /* By address, without sizes. Empty if the kernel hides addresses. */
    uint32_t epoch;
    struct map declared; /* Pairs of a mapping id and a name's offset, in that epoch. */
};

void kernel_symbols_deinit(struct kernel_symbols *table);

/* Declares the symbol around the address, if there is one, once in an epoch. */
void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch);
