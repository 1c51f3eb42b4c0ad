/* The tables of an index that describe the run as a whole. */
#pragma once

#include "formats/index/index_writer.h"
#include "formats/raw/recording.h"

/* Writes `recording`, `counters`, and `warnings` from the given one on. False: out of memory. */
MUST_USE bool run_tables_write(struct index_writer *writer, const struct recording *recording,
                               uint64_t last_sample_ns, size_t first_warning);
