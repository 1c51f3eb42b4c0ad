/* The summary's answer to "why is it so big?". A failure to write is left in the sink. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* The whole screen, in the modes of memory. */
MUST_USE struct error *memory_summary_write(const struct profile *profile, struct sink *sink);

/*
 * For the summary of time: the few lines that hold the most at the peak and at the end, if the
 * recording has allocations, or on a crowded screen one of each. Adds their rows to *rows.
 */
MUST_USE struct error *memory_summary_put_lists(const struct profile *profile, struct sink *sink,
                                                bool is_crowded, size_t *rows);
