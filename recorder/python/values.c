#include "recorder/python/values.h"

/* Fields of a type, as distances from tp_dictoffset. The order is part of the stable ABI. */
#define TYPE_MEMBERS (-48)
#define TYPE_BASE (-32)

#define MAX_BASES 32
#define MAX_MEMBERS 256
#define MAX_ITEMS (UINT64_C(1) << 40)
#define DIGIT_BITS 30

/* To 3.10 a frame object has 20 blocks of 12 bytes before its variables. */
#define BLOCK_STACK_SIZE 240
#define FRAME_VALUE_STACK 64

/* A PyMemberDef. */
struct member {
    uint64_t name;
    uint64_t type;
    uint64_t offset;
    uint64_t flags;
    uint64_t doc;
};

static bool read_name(const struct reader *reader, uint64_t address, char name_ret[TYPE_NAME_SIZE])
{
    /* The page after the text may not exist. */
    size_t size = MIN_OF(TYPE_NAME_SIZE - 1, TARGET_PAGE_SIZE - address % TARGET_PAGE_SIZE);
    memset(name_ret, 0, TYPE_NAME_SIZE);
    return target_read(&reader->target, address, name_ret, size) &&
           (strlen(name_ret) < size || target_read(&reader->target, address + size, name_ret + size,
                                                   TYPE_NAME_SIZE - 1 - size));
}

bool type_read_name(const struct reader *reader, uint64_t type, char name_ret[TYPE_NAME_SIZE])
{
    return read_name(reader, target_follow(&reader->target, type, reader->layout->type_name),
                     name_ret);
}

bool type_has_name(const struct reader *reader, uint64_t type, const char *name)
{
    char found[TYPE_NAME_SIZE];
    return type_read_name(reader, type, found) && strcmp(found, name) == 0;
}

uint64_t type_base(const struct reader *reader, uint64_t type)
{
    return target_follow(&reader->target, type, reader->layout->type_dict_offset + TYPE_BASE);
}

static int find_own_member(const struct reader *reader, uint64_t type, const char *name)
{
    uint64_t members =
        target_follow(&reader->target, type, reader->layout->type_dict_offset + TYPE_MEMBERS);
    for (size_t i = 0; i < MAX_MEMBERS; i++) {
        struct member member;
        char found[TYPE_NAME_SIZE];
        if (!target_read(&reader->target, members + i * sizeof(member), &member, sizeof(member)) ||
            !read_name(reader, member.name, found))
            break;
        if (strcmp(found, name) == 0)
            return member.offset <= UINT16_MAX ? (int)member.offset : 0;
    }
    return 0;
}

int type_find_member(const struct reader *reader, uint64_t type, const char *name)
{
    int offset = 0;
    for (int i = 0; type && !offset && i < MAX_BASES; i++, type = type_base(reader, type))
        offset = find_own_member(reader, type, name);
    return offset;
}

bool integer_read(const struct reader *reader, uint64_t integer, int64_t *value_ret)
{
    uint64_t tag;
    uint32_t digits[2] = {0};
    if (!target_word(&reader->target, integer + (uint64_t)object_field(reader, 0), &tag))
        return false;
    /* To 3.11 the count of digits bears the sign. Then the sign has the two lowest of three bits.
     */
    bool is_tagged = layout_minor(reader->layout) >= 12;
    bool is_negative = is_tagged ? (tag & 3) == 2 : (int64_t)tag < 0;
    uint64_t count = is_tagged ? tag >> 3 : is_negative ? -tag : tag;
    if (count > ARRAY_COUNT(digits) ||
        !target_read(&reader->target, integer + (uint64_t)object_field(reader, 1), digits,
                     count * sizeof(*digits)))
        return false;
    int64_t size = (int64_t)((uint64_t)digits[1] << DIGIT_BITS | digits[0]);
    *value_ret = is_negative ? -size : size;
    return true;
}

static bool locate_items(const struct reader *reader, uint64_t object, uint64_t items,
                         struct sequence *ret)
{
    *ret = (struct sequence){.data = items, .item_size = sizeof(uint64_t)};
    return target_word(&reader->target, object + (uint64_t)object_field(reader, 0), &ret->length) &&
           ret->length < MAX_ITEMS;
}

bool tuple_locate(const struct reader *reader, uint64_t tuple, struct sequence *ret)
{
    /* From 3.14 its hash comes before the items. */
    int items = object_field(reader, layout_minor(reader->layout) >= 14 ? 2 : 1);
    return locate_items(reader, tuple, tuple + (uint64_t)items, ret);
}

bool list_locate(const struct reader *reader, uint64_t list, struct sequence *ret)
{
    return locate_items(reader, list,
                        target_follow(&reader->target, list, reader->layout->list_items), ret);
}

uint64_t frame_values_start(const struct reader *reader, uint64_t frame)
{
    const struct python_layout *layout = reader->layout;
    return frame + (uint64_t)layout->frame_locals +
           (layout->chain < CHAIN_CFRAMES ? BLOCK_STACK_SIZE : 0);
}

int frame_stack_field(const struct python_layout *layout)
{
    if (layout->chain == CHAIN_OBJECTS)
        return FRAME_VALUE_STACK + 8; /* f_stacktop */
    if (layout->chain == CHAIN_PAIRED)
        return FRAME_VALUE_STACK + 16; /* f_stackdepth */
    return layout->frame_stack_pointer ? layout->frame_stack_pointer : layout->frame_stack_index;
}

uint64_t frame_values_end(const struct reader *reader, uint64_t frame)
{
    const struct python_layout *layout = reader->layout;
    uint64_t field = target_follow(&reader->target, frame, frame_stack_field(layout));
    if (layout->chain == CHAIN_OBJECTS || layout->frame_stack_pointer)
        return field;
    uint64_t base = layout->chain == CHAIN_PAIRED
                        ? target_follow(&reader->target, frame, FRAME_VALUE_STACK)
                        : frame_values_start(reader, frame);
    return (int32_t)field < 0 ? 0 : base + (uint64_t)(uint32_t)field * 8;
}

uint64_t frame_value(const struct reader *reader, uint64_t address)
{
    uint64_t tag = (uint64_t)reader->layout->reference_tag;
    uint64_t reference = target_follow(&reader->target, address, 0);
    return (reference & 3) == 3 ? 0 : reference & ~tag;
}
