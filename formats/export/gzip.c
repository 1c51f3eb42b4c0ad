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
    job_wait(&gzip->job);
    deflateEnd(&gzip->stream);
    buffer_deinit(&gzip->plain);
    buffer_deinit(&gzip->compressed);
}

static void compress_plain(void *context)
{
    struct gzip *gzip = context;
    struct buffer *out = &gzip->compressed;
    z_stream *stream = &gzip->stream;
    out->failed |= gzip->plain.failed || gzip->plain.size > UINT32_MAX;
    stream->next_in = gzip->plain.data;
    stream->avail_in = (uInt)gzip->plain.size;
    do {
        stream->next_out = buffer_room(out, STEP_SIZE);
        stream->avail_out = STEP_SIZE;
        if (!stream->next_out)
            break;
        out->failed |= deflate(stream, gzip->is_last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR;
        out->size += STEP_SIZE - stream->avail_out;
    } while (stream->avail_out == 0);
    buffer_clear(&gzip->plain);
}

static void collect(struct gzip *gzip)
{
    job_wait(&gzip->job);
    buffer_put(gzip->out, gzip->compressed.data, gzip->compressed.size);
    gzip->out->failed |= gzip->compressed.failed;
    buffer_clear(&gzip->compressed);
}

void gzip_consume(struct gzip *gzip, struct buffer *bytes, bool is_last)
{
    collect(gzip);
    struct buffer empty = gzip->plain;
    gzip->plain = *bytes;
    *bytes = empty;
    gzip->is_last = is_last;
    job_start(&gzip->job, compress_plain, gzip);
    if (is_last)
        collect(gzip);
}
