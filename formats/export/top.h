/* A table of functions by time, cut to fit if the sink is a terminal. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/function_table.h"

/* A failure to write is left in the sink. */
MUST_USE struct error *top_write(const struct profile *profile, struct sink *sink);

struct top_view {
    const char *title;
    enum profile_mode mode;
    bool has_base;
    uint64_t span_ns;
    uint64_t interval_ns[2]; /* With a base: see estimate_interval. */
    /* If not 0, recent_ns is shown as a share of this, and is the usual order of the rows. */
    double recent_span_ns;
    const struct profile *profile; /* Borrowed. Needed only in the modes of memory. */
};

MUST_USE struct error *top_write_table(const struct function_table *table,
                                       const struct top_view *view, struct sink *sink);
