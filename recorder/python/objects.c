#include "recorder/python/objects.h"

#include "formats/base/text.h"

#define TYPE_FLAG_STRING_SUBCLASS (1U << 28)
#define MAX_HEADER_SIZE 128
#define MAX_SEQUENCE_LENGTH (UINT64_C(1) << 40)

static const char *const type_names[OBJECT_KIND_COUNT] = {
    [OBJECT_CODE] = "code",
    [OBJECT_STRING] = "str",
    [OBJECT_BYTES] = "bytes",
    [OBJECT_LIST] = "list",
    [OBJECT_DICT] = "dict",
    [OBJECT_MODULE] = "module",
    [OBJECT_CONTEXT_VARIABLE] = "ContextVar",
    [OBJECT_BITMAP_NODE] = "hamt_bitmap_node",
    [OBJECT_ARRAY_NODE] = "hamt_array_node",
    [OBJECT_COLLISION_NODE] = "hamt_collision_node",
};

static bool is_builtin_named(const struct reader *reader, uint64_t type, const char *wanted)
{
    const uint32_t heap_type_flag = 1U << 9;
    struct target target = {.process = reader->target.process};
    char name[32] = "";
    struct os_read read = {target_follow(&target, type, reader->layout->type_name), name,
                           sizeof(name) - 1};
    if (!read.address)
        return false;
    os_process_read_many(target.process, &read, 1);
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, wanted) == 0 &&
           !(target_follow(&target, type, reader->layout->type_flags) & heap_type_flag);
}

bool type_is(const struct reader *reader, uint64_t type, enum object_kind kind)
{
    uint64_t *known = &reader->types->addresses[kind];
    if (!*known && is_builtin_named(reader, type, type_names[kind]))
        *known = type;
    return type && type == *known;
}

bool object_is(const struct reader *reader, uint64_t object, enum object_kind kind)
{
    return type_is(reader, target_follow(&reader->target, object, reader->layout->object_type),
                   kind);
}

static bool is_string_type(const struct reader *reader, uint64_t type)
{
    return type_is(reader, type, OBJECT_STRING) ||
           target_follow(&reader->target, type, reader->layout->type_flags) &
               TYPE_FLAG_STRING_SUBCLASS;
}

bool string_locate(const struct reader *reader, uint64_t string, struct sequence *ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[MAX_HEADER_SIZE];
    if (!target_read(&reader->target, string, header, (size_t)layout->string_ascii_data) ||
        !is_string_type(reader, field_u64(header, layout->object_type)))
        return false;

    uint32_t state = (uint32_t)field_i32(header, layout->string_state) >> layout->string_kind_shift;
    bool is_compact = state & 8;
    bool is_ascii = state & 16;
    ret->item_size = state & 7;
    ret->length = field_u64(header, layout->string_length);
    if (!is_compact)
        ret->data = target_follow(&reader->target, string, layout->string_compact_data);
    else if (is_ascii)
        ret->data = string + (uint64_t)layout->string_ascii_data;
    else
        ret->data = string + (uint64_t)layout->string_compact_data;
    return (ret->item_size == 1 || ret->item_size == 2 || ret->item_size == 4) &&
           ret->length < MAX_SEQUENCE_LENGTH;
}

bool bytes_locate(const struct reader *reader, uint64_t bytes, struct sequence *ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[MAX_HEADER_SIZE];
    if (!target_read(&reader->target, bytes, header, (size_t)layout->bytes_data) ||
        !type_is(reader, field_u64(header, layout->object_type), OBJECT_BYTES))
        return false;
    *ret = (struct sequence){bytes + (uint64_t)layout->bytes_data,
                             field_u64(header, layout->object_size), 1};
    return ret->length < MAX_SEQUENCE_LENGTH;
}

static void put_character(struct buffer *out, uint32_t character)
{
    if (character >= 0xdc80 && character <= 0xdcff)
        buffer_put_u8(out, (uint8_t)character);
    else if ((character >= 0xd800 && character <= 0xdfff) || character > 0x10ffff)
        text_put_character(out, TEXT_REPLACEMENT);
    else
        text_put_character(out, character);
}

bool string_read(const struct reader *reader, uint64_t string, size_t max_length,
                 struct buffer *out)
{
    struct sequence text;
    if (!string_locate(reader, string, &text))
        return false;
    size_t size = MIN_OF(text.length, max_length) * text.item_size;
    uint8_t piece[1024];
    for (size_t done = 0; done < size; done += sizeof(piece)) {
        size_t piece_size = MIN_OF(size - done, sizeof(piece));
        if (!target_read(&reader->target, text.data + done, piece, piece_size))
            return false;
        for (size_t at = 0; at < piece_size; at += text.item_size) {
            uint32_t character = 0;
            memcpy(&character, piece + at, text.item_size);
            put_character(out, character);
        }
    }
    return !out->failed;
}

bool string_equals(const struct reader *reader, uint64_t string, const char *text)
{
    struct sequence found;
    char content[64];
    size_t length = strlen(text);
    return length < sizeof(content) && string_locate(reader, string, &found) &&
           found.length == length && found.item_size == 1 &&
           target_read(&reader->target, found.data, content, length) &&
           memcmp(content, text, length) == 0;
}
