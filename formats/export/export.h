/*
 * The writers of whole profiles. A failure to write is left in the sink, for sink_finish to return.
 * top.h and pprof.h offer more than one call.
 */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* One line for each stack. With a base, two counts: before and after. */
MUST_USE struct error *folded_write(const struct profile *profile, struct sink *sink);

/* Needs the timeline. */
MUST_USE struct error *speedscope_write(const struct profile *profile, struct sink *sink);

/* Needs the timeline. The samples in the file are one period apart. */
MUST_USE struct error *gecko_write(const struct profile *profile, struct sink *sink);

MUST_USE struct error *flamegraph_write(const struct profile *profile, struct sink *sink);

/* Needs the sightings. */
MUST_USE struct error *stacks_write(const struct profile *profile, struct sink *sink);

/* These need activities. The summary and the stalls need every sample in the timeline too. */
MUST_USE struct error *summary_write(const struct profile *profile, struct sink *sink);
MUST_USE struct error *stall_list_write(const struct profile *profile, struct sink *sink);
MUST_USE struct error *lines_write(const struct profile *profile, struct sink *sink);
MUST_USE struct error *tree_write(const struct profile *profile, struct sink *sink);
MUST_USE struct error *callers_write(const struct profile *profile, struct sink *sink);
