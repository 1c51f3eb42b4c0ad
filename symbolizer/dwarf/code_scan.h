/*
 * Finds the entries of a unit that describe code. Nine in ten describe types and variables, and
 * stepping over those with libdwarf would take most of the time of a look-up.
 */
#pragma once

#include "symbolizer/dwarf/unit.h"

/* Takes a function, or an inlined call in `caller`. Yields its scope, or 0 to skip its calls. */
typedef uint32_t code_visitor(void *context, uint64_t offset, uint32_t caller);

/* Visits in order. False if the unit is damaged, or when out of memory. */
bool code_scan(const struct unit *unit, code_visitor *visit, void *context);
