#include "recorder/python/variables.h"

#include "recorder/python/frame_contents.h"
#include "recorder/python/interpreter.h"
#include "recorder/python/repr.h"

/* These bound the time for which a running thread is stopped. */
#define MOST_FRAMES 256U
#define MOST_VARIABLES 128U
#define ENOUGH_BYTES (256U << 10)
#define MAX_NAME_LENGTH 128U

/* The text goes between NULs, so any within it ends it. */
static void put_text(struct buffer *out, struct buffer *text)
{
    buffer_put_string(out, buffer_string(text));
    buffer_put_u8(out, 0);
    buffer_clear(text);
}

static void put_frame(const struct frame_contents *frame, uint32_t height, struct buffer *out)
{
    AUTO_BUFFER struct buffer text = {0};
    for (uint64_t i = 0; i < MIN_OF(frame->variable_count, MOST_VARIABLES); i++) {
        uint64_t name = 0;
        uint64_t object = frame_variable(frame, i, &name);
        buffer_clear(&text);
        /* The compiler's own variables have names such as `.0`. */
        if (!object || !string_read(frame->reader, name, MAX_NAME_LENGTH, &text) ||
            buffer_string(&text)[0] == '.')
            continue;
        buffer_put_u32(out, height);
        put_text(out, &text);
        repr_put(frame->reader, object, &text);
        put_text(out, &text);
    }
}

void python_put_variables(struct python_thread *thread, struct buffer *out)
{
    AUTO_FREE struct page_cache *cache = page_cache_create();
    struct reader reader = python_reader(thread->python, NULL);
    reader.target.cache = cache;
    uint32_t height = 0;
    vector_for_each (raw, &thread->python->raw.frames) {
        struct frame_contents frame;
        if (raw->is_unstarted)
            continue; /* The snapshot leaves it out. */
        if (frame_open(&reader, raw, &frame))
            put_frame(&frame, height, out);
        if (++height == MOST_FRAMES || out->size >= ENOUGH_BYTES)
            break;
    }
}
