/* The line table that a jitdump file gives for a piece of code. */
#pragma once

#include "schema/raw.pb-c.h"

struct jit_line {
    const char *file; /* Borrowed from the symbol. "" if it is unknown. */
    uint32_t line;    /* 0 if it is unknown. */
};

/* Looks a run-time address up in Symbol.lines. The symbol may be null. */
struct jit_line jitdump_lines_find(const Raw__Symbol *symbol, uint64_t address);
