/* What the formats `stacks` and `stalls` list in the modes of memory. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* The stacks that hold the most, largest first. */
MUST_USE struct error *heap_stacks_write(const struct profile *profile, struct sink *sink);

/* The largest single allocations, one a line. */
MUST_USE struct error *heap_largest_write(const struct profile *profile, struct sink *sink);
