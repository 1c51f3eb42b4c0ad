/* Time by function, summed over any number of profiles. A zeroed table is empty. */
#pragma once

#include "formats/profile/label.h"

struct function_times {
    uint64_t self_ns;
    uint64_t total_ns; /* With its callees. A recursive function counts once in a sample. */
    /* These two are with its callees too. In CPU mode, waiting is no part of total_ns. */
    uint64_t native_ns;
    uint64_t waiting_ns;
};

struct function_row {
    uint32_t label; /* Its position in the table, and its id in `labels`. */
    enum category category;
    struct function_times times[2]; /* By is_base. */
    double recent_ns;               /* Self time, which function_table_fade shrinks. */
};

struct function_table {
    struct interner labels; /* `name (file:first line)` */
    VECTOR(struct function_row) rows;
    struct function_times sums[2];
};

void function_table_deinit(struct function_table *table);
#define AUTO_FUNCTION_TABLE CLEANUP(function_table_deinit)

MUST_USE struct error *function_table_add(struct function_table *table,
                                          const struct profile *profile);

/* Multiplies every recent_ns. */
void function_table_fade(struct function_table *table, double factor);
