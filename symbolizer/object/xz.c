#include <lzma.h>

#include "symbolizer/object/xz.h"

enum {
    STEP_BYTES = 64 * 1024,
};

bool decompress_xz(const uint8_t *stored, size_t stored_size, struct buffer *out)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_BYTES, 0);
    stream.next_in = stored;
    stream.avail_in = stored_size;
    while (status == LZMA_OK && out->size < MAX_MINI_DEBUG_INFO_BYTES) {
        stream.next_out = buffer_room(out, STEP_BYTES);
        stream.avail_out = STEP_BYTES;
        if (!stream.next_out)
            return false;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size += STEP_BYTES - stream.avail_out;
    }
    return status == LZMA_STREAM_END;
}
