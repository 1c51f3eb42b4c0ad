/*
 * The fields read here lie beside those of struct python_layout, in the same order in every
 * version of an era, so they are found from those.
 */
#include "recorder/python/frame_contents.h"

#include "formats/base/text.h"
#include "recorder/python/bytecode.h"
#include "recorder/python/values.h"

#define MAX_NAMES 4096U
#define MAX_TEXT_LENGTH 4096U
#define MAX_EXCEPTION_TABLE_SIZE (1U << 16)
#define MAX_STACK_DEPTH 256U

/* To 3.10 a frame has an array of blocks, each three ints, of which the last is a stack depth. */
#define BLOCK_COUNT 20
#define BLOCK_SIZE 12
#define BLOCK_LEVEL 8

/* From 3.11: the bits of co_localspluskinds for a variable that is kept in a cell. */
#define KINDS_IN_CELL 0xc0U

static bool has_block_stack(const struct python_layout *layout)
{
    return layout->chain < CHAIN_CFRAMES;
}

/* To 3.10: co_code, co_consts, co_names, co_varnames, co_freevars, co_cellvars. */
enum {
    OLD_NAMES = 2,
    OLD_VARIABLES,
    OLD_FREE,
    OLD_CELLS,
};

/* From 3.11: ob_size, co_consts, co_names, co_exceptiontable. */
enum {
    NEW_NAMES = 2,
    NEW_EXCEPTIONS,
};

/* From 3.11: co_localsplusnames, co_localspluskinds, co_filename. */
enum {
    BEFORE_FILE_VARIABLES = -2,
    BEFORE_FILE_KINDS,
};

static uint64_t code_field(const struct frame_contents *contents, int offset, int words)
{
    return target_follow(&contents->reader->target, contents->frame.code, offset + words * 8);
}

bool frame_open(const struct reader *reader, const struct raw_python_frame *frame,
                struct frame_contents *contents_ret)
{
    static const int old_tuples[] = {OLD_VARIABLES, OLD_CELLS, OLD_FREE};
    const struct python_layout *layout = reader->layout;
    bool is_old = has_block_stack(layout);
    *contents_ret = (struct frame_contents){
        .reader = reader,
        .frame = *frame,
        .slots = frame_values_start(reader, frame->address),
    };
    for (size_t i = 0; i < (is_old ? ARRAY_COUNT(old_tuples) : 1); i++) {
        uint64_t tuple = is_old
                             ? code_field(contents_ret, layout->code_bytecode, old_tuples[i])
                             : code_field(contents_ret, layout->code_file, BEFORE_FILE_VARIABLES);
        if (!tuple_locate(reader, tuple, &contents_ret->names[i]))
            return false;
        contents_ret->variable_count += contents_ret->names[i].length;
    }
    return true;
}

static bool is_in_cell(const struct frame_contents *contents, uint64_t index)
{
    const struct reader *reader = contents->reader;
    if (has_block_stack(reader->layout))
        return index >= contents->names[0].length;
    struct sequence kinds;
    uint8_t kind;
    return bytes_locate(reader, code_field(contents, reader->layout->code_file, BEFORE_FILE_KINDS),
                        &kinds) &&
           target_read(&reader->target, kinds.data + index, &kind, 1) && kind & KINDS_IN_CELL;
}

uint64_t frame_variable(const struct frame_contents *contents, uint64_t index, uint64_t *name_ret)
{
    const struct reader *reader = contents->reader;
    if (index >= contents->variable_count)
        return 0;
    const struct sequence *names = contents->names;
    uint64_t position = index;
    for (; position >= names->length; names++)
        position -= names->length;
    if (name_ret)
        *name_ret = frame_value(reader, names->data + position * 8);
    uint64_t object = frame_value(reader, contents->slots + index * 8);
    return is_in_cell(contents, index) && object_has_type(reader, object, "cell")
               ? object_word(reader, object, 0)
               : object;
}

uint64_t frame_stack_slot(const struct frame_contents *contents, uint64_t index)
{
    return frame_value(contents->reader, contents->slots + (contents->variable_count + index) * 8);
}

/* Groups of six bits, the highest first. Bit 6 says that another follows. */
static uint64_t take_number(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;
    for (uint8_t byte = 64; byte & 64 && *at < end;) {
        byte = *(*at)++;
        number = number << 6 | (byte & 63);
    }
    return number;
}

/* The stack depth that the exception table has for the instruction. */
static uint64_t handler_depth(const struct frame_contents *contents, int64_t offset)
{
    const struct reader *reader = contents->reader;
    struct sequence table;
    if (offset < 0 ||
        !bytes_locate(reader, code_field(contents, reader->layout->object_size, NEW_EXCEPTIONS),
                      &table) ||
        table.length > MAX_EXCEPTION_TABLE_SIZE)
        return 0;
    AUTO_FREE uint8_t *copy = malloc(table.length + 1);
    if (!copy || !target_read(&reader->target, table.data, copy, table.length))
        return 0;
    for (const uint8_t *at = copy, *end = copy + table.length; at < end;) {
        uint64_t start = take_number(&at, end);
        uint64_t length = take_number(&at, end);
        take_number(&at, end); /* The handler's address. */
        uint64_t depth = take_number(&at, end) >> 1;
        if ((uint64_t)offset / BYTECODE_UNIT - start < length)
            return depth <= MAX_STACK_DEPTH ? depth : 0;
    }
    return 0;
}

uint64_t frame_block_depth(const struct frame_contents *contents)
{
    const struct reader *reader = contents->reader;
    const struct python_layout *layout = reader->layout;
    if (!has_block_stack(layout))
        return handler_depth(contents, contents->frame.offset);
    /* f_iblock is the int before the frame's state. */
    uint32_t count =
        (uint32_t)target_follow(&reader->target, contents->frame.address, layout->frame_state - 4);
    if (count == 0 || count > BLOCK_COUNT)
        return 0;
    int level = layout->frame_locals + (int)(count - 1) * BLOCK_SIZE + BLOCK_LEVEL;
    uint32_t depth = (uint32_t)target_follow(&reader->target, contents->frame.address, level);
    return depth <= MAX_STACK_DEPTH ? depth : 0;
}

/* SETUP_WITH, and then BEFORE_WITH. From 3.14 it is an ordinary call, and this gives 0. */
static uint8_t with_opcode(const struct python_layout *layout)
{
    static const uint8_t opcodes[] = {[CHAIN_OBJECTS] = 143,
                                      [CHAIN_PAIRED] = 143,
                                      [CHAIN_CFRAMES] = 53,
                                      [CHAIN_BOTH] = 53,
                                      [CHAIN_ENTRY_FRAMES] = 2};
    return layout->frame_stack_pointer ? 0 : opcodes[layout->chain];
}

bool frame_enters_with(const struct frame_contents *contents, const char *opcodes,
                       uint64_t *first_ret, uint64_t *end_ret)
{
    const struct reader *reader = contents->reader;
    const struct python_layout *layout = reader->layout;
    int64_t offset = contents->frame.offset;
    struct sequence bytecode = {.data = contents->frame.code + (uint64_t)layout->code_size};
    uint8_t opcode;
    if ((has_block_stack(layout) &&
         !bytes_locate(reader, code_field(contents, layout->code_bytecode, 0), &bytecode)) ||
        offset < 0 || offset > INT32_MAX ||
        !target_read(&reader->target, bytecode.data + (uint64_t)offset, &opcode, 1) ||
        (with_opcode(layout) ? opcode != with_opcode(layout) : opcodes[opcode] < 'A'))
        return false;
    *first_ret = frame_block_depth(contents);
    int64_t units = 1 + (with_opcode(layout) ? 0 : opcodes[opcode] - 'A');
    *end_ret = has_block_stack(layout) ? *first_ret + BLOCK_COUNT
                                       : handler_depth(contents, offset + units * BYTECODE_UNIT);
    if (*end_ret <= *first_ret)
        return false;
    if (!has_block_stack(layout))
        *first_ret = *end_ret - 1;
    return true;
}

bool frame_is_in_file(const struct frame_contents *contents, const char *name)
{
    AUTO_BUFFER struct buffer path = {0};
    return string_read(contents->reader,
                       code_field(contents, contents->reader->layout->code_file, 0),
                       MAX_TEXT_LENGTH, &path) &&
           strcmp(text_base_name(buffer_string(&path)), name) == 0;
}

bool frame_is_named(const struct frame_contents *contents, const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!string_read(contents->reader, code_field(contents, contents->reader->layout->code_name, 0),
                     MAX_TEXT_LENGTH, &text))
        return false;
    const char *whole = buffer_string(&text);
    const char *dot = strrchr(whole, '.');
    return strcmp(dot ? dot + 1 : whole, name) == 0;
}

bool frame_mentions(const struct frame_contents *contents, const char *name)
{
    const struct reader *reader = contents->reader;
    const struct python_layout *layout = reader->layout;
    uint64_t tuple = has_block_stack(layout)
                         ? code_field(contents, layout->code_bytecode, OLD_NAMES)
                         : code_field(contents, layout->object_size, NEW_NAMES);
    struct sequence names;
    if (!tuple_locate(reader, tuple, &names))
        return false;
    for (uint64_t i = 0; i < MIN_OF(names.length, MAX_NAMES); i++) {
        if (string_equals(reader, frame_value(reader, names.data + i * 8), name))
            return true;
    }
    return false;
}
