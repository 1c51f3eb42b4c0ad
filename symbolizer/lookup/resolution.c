#include "symbolizer/lookup/resolution.h"

void resolution_deinit(struct resolution *resolution)
{
    interner_deinit(&resolution->strings);
    vector_deinit(&resolution->frames);
    vector_deinit(&resolution->places);
    resolution->failed = false;
}

uint32_t resolution_add_string(struct resolution *resolution, const char *string)
{
    if (!string || !string[0])
        return 0;
    uint32_t id = interner_add_string(&resolution->strings, string);
    resolution->failed |= id == INTERNER_NONE;
    return id + 1;
}

void resolution_add_place(struct resolution *resolution, uint64_t address, uint64_t function_start,
                          bool is_part)
{
    struct resolved_place place = {address, function_start, (uint32_t)resolution->frames.count, 0,
                                   is_part};
    resolution->failed |= !vector_append(&resolution->places, place);
}

void resolution_add_frame(struct resolution *resolution, struct resolved_frame frame)
{
    resolution->failed |= !vector_append(&resolution->frames, frame);
    if (!resolution->failed)
        resolution->places.items[resolution->places.count - 1].frame_count++;
}

void resolution_encode(const struct resolution *resolution, struct buffer *out)
{
    out->failed |= resolution->failed;
    buffer_put_varint(out, interner_count(&resolution->strings));
    for (uint32_t i = 0; i < interner_count(&resolution->strings); i++)
        buffer_put(out, interner_get(&resolution->strings, i),
                   interner_size(&resolution->strings, i) + 1);
    vector_for_each (place, &resolution->places) {
        buffer_put_varint(out, place->address);
        buffer_put_varint(out, place->address - place->function_start);
        buffer_put_u8(out, place->is_part);
        buffer_put_varint(out, place->frame_count);
        for (uint32_t i = 0; i < place->frame_count; i++) {
            const struct resolved_frame *frame = &resolution->frames.items[place->first_frame + i];
            buffer_put_varint(out, frame->symbol);
            buffer_put_varint(out, frame->function_file);
            buffer_put_varint(out, frame->first_line);
            buffer_put_varint(out, frame->file);
            buffer_put_varint(out, frame->line);
            buffer_put_varint(out, frame->column);
        }
    }
}

/* `ids` translates the sender's string ids, of which there are `count` with 0. */
static uint32_t decode_string(struct cursor *in, const uint32_t *ids, size_t count)
{
    uint64_t id = cursor_varint(in);
    in->failed |= id >= count;
    return in->failed ? 0 : ids[id];
}

bool resolution_decode(struct resolution *resolution, struct cursor *in)
{
    uint64_t count = cursor_varint(in);
    if (in->failed || count++ > cursor_left(in))
        return false;
    AUTO_FREE uint32_t *ids = calloc(count, sizeof(*ids));
    if (!ids)
        return false;
    for (size_t i = 1; i < count; i++)
        ids[i] = resolution_add_string(resolution, cursor_string(in));
    while (cursor_left(in)) {
        uint64_t address = cursor_varint(in);
        uint64_t function_start = address - cursor_varint(in);
        resolution_add_place(resolution, address, function_start, cursor_u8(in) != 0);
        uint64_t frames = cursor_varint(in);
        in->failed |= frames == 0;
        for (; frames && !in->failed; frames--) {
            struct resolved_frame frame;
            frame.symbol = decode_string(in, ids, count);
            frame.function_file = decode_string(in, ids, count);
            frame.first_line = (uint32_t)cursor_varint(in);
            frame.file = decode_string(in, ids, count);
            frame.line = (uint32_t)cursor_varint(in);
            frame.column = (uint32_t)cursor_varint(in);
            resolution_add_frame(resolution, frame);
        }
    }
    return !in->failed && !resolution->failed;
}
