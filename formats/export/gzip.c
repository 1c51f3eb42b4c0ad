#include "formats/export/gzip.h"

enum {
    LEVEL = 2, /* The usual 6 takes several times as long as making the profile. */
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    STEP_SIZE = 64 * 1024,
};

void gzip_init(struct gzip *gzip, struct buffer *out)
{
    *gzip = (struct gzip){.out = out};
    out->failed |= deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                                Z_DEFAULT_STRATEGY) != Z_OK;
}

void gzip_deinit(struct gzip *gzip)
{
    deflateEnd(&gzip->stream);
}

void gzip_consume(struct gzip *gzip, struct buffer *bytes, bool is_last)
{
    struct buffer *out = gzip->out;
    z_stream *stream = &gzip->stream;
    out->failed |= bytes->failed || bytes->size > UINT32_MAX;
    stream->next_in = bytes->data;
    stream->avail_in = (uInt)bytes->size;
    do {
        stream->next_out = buffer_room(out, STEP_SIZE);
        stream->avail_out = STEP_SIZE;
        if (!stream->next_out)
            break;
        out->failed |= deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR;
        out->size += STEP_SIZE - stream->avail_out;
    } while (stream->avail_out == 0);
    buffer_clear(bytes);
}
