/* Where a recording goes: one file, or a numbered series as docs/continuous.md describes it. */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/writer/writer.h"

struct output {
    const struct writer_options *options; /* Borrowed. */
    int fd;
    bool is_begun;      /* The current file has its header: the first write succeeded. */
    uint64_t number;    /* Of the current file in a series. */
    struct buffer path; /* Of the current file, or the last. */
    uint64_t bytes;     /* In all files. */
};

/* Checks that the output can be written, and changes nothing. */
MUST_USE struct error *output_init(struct output *output, const struct writer_options *options);

/* A file of a series that is still open is finished as it is. */
void output_deinit(struct output *output);

MUST_USE struct error *output_open(struct output *output);
MUST_USE struct error *output_write(struct output *output, const void *data, size_t size);

/*
 * In a series, gives the file its final name and removes those that are not to be kept. A file that
 * got no header, as on a full disk, is removed instead.
 */
MUST_USE struct error *output_close(struct output *output);

/* Borrowed until the output next opens or closes. */
const char *output_path(const struct output *output);
