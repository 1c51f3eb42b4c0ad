/* Compresses a stream of bytes into a gzip file. */
#pragma once

#include <zlib.h>

#include "formats/base/buffer.h"

struct gzip {
    z_stream stream;
    struct buffer *out; /* Borrowed. Any failure sets its `failed`. */
};

void gzip_init(struct gzip *gzip, struct buffer *out);
void gzip_deinit(struct gzip *gzip);

/* Compresses `bytes` and empties it. The last call ends the file. */
void gzip_consume(struct gzip *gzip, struct buffer *bytes, bool is_last);
