/*
 * Time by function or by line, summed over any number of profiles whose origins have activities. A
 * zeroed table is empty, and goes by function.
 */
#pragma once

#include "formats/profile/label.h"

struct function_times {
    uint64_t self_ns;
    uint64_t total_ns; /* With its callees. A recursive function counts once in a sample. */
    uint64_t samples;  /* That total_ns rests on. */
    /* These two are with its callees too. In CPU mode, waiting is no part of total_ns. */
    uint64_t native_ns;
    uint64_t waiting_ns;
    double variance; /* Of total_ns and of self_ns, where they are bytes. */
    double self_variance;
};

struct function_row {
    uint32_t label; /* Its position in the table, and its id in `labels`. */
    uint32_t frame; /* One of its frames, in the profile that it first appeared in. */
    enum category category;
    struct function_times times[2]; /* By is_base. */
    double recent_ns;               /* Self time, which function_table_fade shrinks. */
};

struct function_table {
    bool is_by_line;
    struct interner labels; /* `name (file:first line)`, or by line `file:line` */
    VECTOR(struct function_row) rows;
    struct function_times sums[2];
    uint64_t idle_ns; /* Left out of everything else. */
};

void function_table_deinit(struct function_table *table);
#define AUTO_FUNCTION_TABLE CLEANUP(function_table_deinit)

/* A profile of wall time can be counted in any mode. */
MUST_USE struct error *function_table_add(struct function_table *table,
                                          const struct profile *profile, enum profile_mode mode);

/* Multiplies every recent_ns. */
void function_table_fade(struct function_table *table, double factor);
