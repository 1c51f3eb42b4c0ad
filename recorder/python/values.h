/* Types, numbers, sequences, and the values in a frame. What objects.h says holds here too. */
#pragma once

#include "recorder/python/objects.h"

#define TYPE_NAME_SIZE 64

static inline uint64_t object_type(const struct reader *reader, uint64_t object)
{
    return target_follow(&reader->target, object, reader->layout->object_type);
}

/* The pointer-sized field with this number, counted from the end of the object's header. */
static inline int object_field(const struct reader *reader, int number)
{
    return reader->layout->object_size + number * 8;
}

/* Its tp_name, cut to fit: "int", "_asyncio.Task", or the bare name of a class. */
MUST_USE bool type_read_name(const struct reader *reader, uint64_t type,
                             char name_ret[TYPE_NAME_SIZE]);
MUST_USE bool type_has_name(const struct reader *reader, uint64_t type, const char *name);

MUST_USE static inline bool object_has_type(const struct reader *reader, uint64_t object,
                                            const char *name)
{
    return type_has_name(reader, object_type(reader, object), name);
}

/* What is in the field that object_field finds, or 0. */
static inline uint64_t object_word(const struct reader *reader, uint64_t object, int number)
{
    return target_follow(&reader->target, object, object_field(reader, number));
}

/* The type whose structure it extends, or 0. */
uint64_t type_base(const struct reader *reader, uint64_t type);

/* Where its instances keep one of `__slots__`, or a member of a C type; or 0. Reads much. */
int type_find_member(const struct reader *reader, uint64_t type, const char *name);

/* Of an int, which the caller knows it to be. False too if it takes over 60 bits. */
MUST_USE bool integer_read(const struct reader *reader, uint64_t integer, int64_t *value_ret);

/* Of a tuple, likewise. Each item is a pointer. */
MUST_USE bool tuple_locate(const struct reader *reader, uint64_t tuple, struct sequence *ret);
MUST_USE bool list_locate(const struct reader *reader, uint64_t list, struct sequence *ret);

/* `frame` is the address in a raw_python_frame. Its variables come first, then its value stack. */
uint64_t frame_values_start(const struct reader *reader, uint64_t frame);

/* The field that says where the value stack ends, as an offset in the frame. */
int frame_stack_field(const struct python_layout *layout);

/* Just past the top of the value stack. 0 if the frame does not say, as while it runs. */
uint64_t frame_values_end(const struct reader *reader, uint64_t frame);

/* The object at an address between the two. 0 for an empty slot, or a number kept in place. */
uint64_t frame_value(const struct reader *reader, uint64_t address);

/* For a PY_VERSION_HEX of 3.MINOR. */
static inline int layout_minor(const struct python_layout *layout)
{
    return layout->version >> 16 & 0xff;
}
