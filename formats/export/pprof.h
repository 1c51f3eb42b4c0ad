/* pprof's gzipped protobuf. The base's samples are negative, as `pprof -diff_base` makes them. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* A failure to write is left in the sink. */
MUST_USE struct error *pprof_write(const struct profile *profile, struct sink *sink);

/* What a server accepts in one profile. */
struct pprof_limits {
    size_t samples;
    size_t bytes;      /* Before compression. A part ends with the sample that passes this. */
    size_t depth;      /* A deeper stack loses its middle. */
    size_t text_bytes; /* Longer text loses its end. */
    size_t tags;       /* On one sample. */
    bool plain_keys;   /* Keys of labels are reduced to [A-Za-z_][A-Za-z0-9_]*. */
    bool full_names;   /* It tells functions apart by name alone, so each is `name (file)`. */
};

/*
 * Appends a file that holds the totals from *position on, as many as the limits allow and at least
 * one, and moves *position past them. The file is dated `delay_ns` after the profile.
 */
MUST_USE struct error *pprof_encode_part(const struct profile *profile,
                                         const struct pprof_limits *limits, int64_t delay_ns,
                                         size_t *position, struct buffer *out);
