/* The functions of a module by address, from its symbol tables or its unwind tables. */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"

struct symbol {
    uint64_t start; /* In the module's own addresses. */
    uint64_t size;
    const char *name; /* Borrowed from the object file. Null if only the bounds are known. */
    uint8_t rank;     /* Among aliases, the lowest is shown. */
};

/* A zeroed table is empty. Fill it, then sort it, then search it. */
struct symbol_table {
    VECTOR(struct symbol) symbols;
};

void symbol_table_deinit(struct symbol_table *table);

/* Keeps the best of each set of aliases. */
void symbol_table_sort(struct symbol_table *table);

/* The innermost symbol whose size covers the address, or null. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* The symbol that starts at the address, whatever its size, or null. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);
