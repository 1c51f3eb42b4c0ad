/* Compresses a stream of bytes into a gzip file, while the caller makes the next of them. */
#pragma once

#include <zlib.h>

#include "formats/base/buffer.h"
#include "formats/base/job.h"

struct gzip {
    struct buffer *out; /* Borrowed. Any failure sets its `failed`. */
    struct job job;

    /* These belong to the job while it runs. */
    z_stream stream;
    struct buffer plain;
    struct buffer compressed;
    bool is_last;
};

void gzip_init(struct gzip *gzip, struct buffer *out);
void gzip_deinit(struct gzip *gzip);

/* Takes `bytes` and leaves it empty. `out` lags behind until the last call, which ends the file. */
void gzip_consume(struct gzip *gzip, struct buffer *bytes, bool is_last);
