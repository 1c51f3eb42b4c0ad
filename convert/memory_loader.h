/* Adds what indexes know of memory to the profile: resident sizes, and sampled allocations. */
#pragma once

#include "convert/pass.h"

/*
 * Adds as much as the format and the mode need. Indexes must come in order of their start, the
 * base's apart from the others.
 */
MUST_USE struct error *memory_load(struct pass *pass, struct index *index);

/* After the last index: finds the peak, and with `charges_bytes` makes the totals. */
MUST_USE struct error *memory_conclude(struct loader *loader);
