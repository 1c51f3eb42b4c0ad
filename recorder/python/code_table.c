#include "recorder/python/code_table.h"

#include "formats/base/hash.h"
#include "recorder/python/bytecode.h"
#include "recorder/python/layouts.h"

#define MAX_NAME_LENGTH 1024
#define MAX_FILE_LENGTH 4096
#define MAX_LINE_TABLE_SIZE (8U << 20) /* A longer one is cut, and its last lines are unknown. */
#define MAX_BYTECODE_SIZE (1U << 20)   /* Calls beyond this count as other instructions. */
#define MAX_HASHED_SIZE 256

/* The writer keeps a copy of what each slot holds, so large functions get fewer slots. */
#define ENOUGH_BYTES (32U << 20)
#define LEAST_SLOTS 4096U

/* No count of references reaches these. From 3.14 there are flags above them. */
#define BITS_OF_ADDRESSES_ONLY UINT64_C(0x0000fff000000000)

/* The bit of a file name's hash that tells of a name such as "<string>". */
#define HASH_IS_GENERATED 1U

struct code_header {
    uint64_t name;
    uint64_t file;
    uint64_t line_table;
    uint64_t bytecode; /* A bytes object, or from 3.11 the count of instructions. */
    int32_t first_line;
    int32_t first_traceable;
    uint64_t version;
};

void code_table_deinit(struct code_table *table)
{
    slots_deinit(&table->slots);
    vector_deinit(&table->extents);
}

static bool read_header(const struct reader *reader, uint64_t code, struct code_header *ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t copy[LAYOUT_MAX_SPAN];
    if (!target_read(&reader->target, code, copy, (size_t)layout->code_size) ||
        !type_is(reader, field_u64(copy, layout->object_type), OBJECT_CODE))
        return false;
    *ret = (struct code_header){
        .name = field_u64(copy, layout->code_name),
        .file = field_u64(copy, layout->code_file),
        .line_table = field_u64(copy, layout->code_line_table),
        .bytecode =
            field_u64(copy, layout->code_bytecode ? layout->code_bytecode : layout->object_size),
        .first_line = field_i32(copy, layout->code_first_line),
        .first_traceable = (int32_t)field_or_zero(copy, layout->code_first_traceable),
        .version = (uint32_t)field_or_zero(copy, layout->code_version),
    };
    return true;
}

/* Of its length and its end, where names differ most. 0 if it cannot be read. */
static uint64_t hash_sequence(const struct reader *reader, const struct sequence *sequence)
{
    uint8_t end[MAX_HASHED_SIZE];
    uint64_t whole = sequence->length * sequence->item_size;
    size_t size = MIN_OF(whole, sizeof(end));
    if (!target_read(&reader->target, sequence->data + whole - size, end, size))
        return 0;
    bool is_generated = size && end[size - sequence->item_size] == '>' &&
                        !(size > 8 && memcmp(end, "<frozen ", 8) == 0);
    return hash_bytes(whole, end, size) << 2 | 2 | (is_generated ? HASH_IS_GENERATED : 0);
}

static uint64_t hash_string(const struct reader *reader, uint64_t string)
{
    struct sequence text;
    return string_locate(reader, string, &text) ? hash_sequence(reader, &text) : 0;
}

/* The place for an object's hash during this snapshot. The hash is 0 until it is taken. */
static uint64_t *recent_hash(struct code_table *table, uint64_t address)
{
    struct recent_hash *recent = &table->recent[hash_mix(0, address) % ARRAY_COUNT(table->recent)];
    if (recent->address != address || recent->snapshot != table->snapshot)
        *recent = (struct recent_hash){address, table->snapshot, 0};
    return &recent->hash;
}

/* `file_hash` is the hash of the file name, or 0 to have it taken. 0 if it cannot be read. */
static uint64_t fingerprint_of(const struct reader *reader, uint64_t code,
                               const struct code_header *header, uint64_t *file_hash)
{
    uint64_t hash = hash_bytes(code, header, sizeof(*header));
    if (!header->version) {
        struct sequence lines;
        uint64_t name_hash = hash_string(reader, header->name);
        if (!*file_hash)
            *file_hash = hash_string(reader, header->file);
        if (!name_hash || !*file_hash)
            return 0;
        hash = hash_mix(hash_mix(hash, name_hash), *file_hash);
        if (*file_hash & HASH_IS_GENERATED && bytes_locate(reader, header->line_table, &lines))
            hash = hash_mix(hash, hash_sequence(reader, &lines));
    }
    return hash >> 1 | 1;
}

static uint64_t take_fingerprint(struct code_table *table, const struct reader *reader,
                                 uint64_t code)
{
    struct code_header header;
    uint64_t fingerprint = *recent_hash(table, code);
    if (fingerprint || !read_header(reader, code, &header))
        return fingerprint;
    uint64_t unused = 0;
    fingerprint = fingerprint_of(reader, code, &header,
                                 header.version ? &unused : recent_hash(table, header.file));
    *recent_hash(table, code) = fingerprint;
    return fingerprint;
}

static bool locate_bytecode(const struct reader *reader, uint64_t code,
                            const struct code_header *header, struct sequence *bytecode_ret)
{
    if (reader->layout->code_bytecode)
        return bytes_locate(reader, header->bytecode, bytecode_ret);
    *bytecode_ret = (struct sequence){.data = code + (uint64_t)reader->layout->code_size,
                                      .length = (uint32_t)header->bytecode,
                                      .item_size = BYTECODE_UNIT};
    return true;
}

static struct code_extent extent_of(const struct reader *reader, const struct code_header *header,
                                    const struct sequence *bytecode)
{
    return (struct code_extent){
        .size = (int64_t)MIN_OF(bytecode->length * bytecode->item_size, INT32_MAX),
        /* To 3.10 an evaluator is counted for each frame, so none may be left out. */
        .first_traceable = reader->layout->code_first_traceable
                               ? (int64_t)header->first_traceable * BYTECODE_UNIT
                               : -BYTECODE_UNIT,
    };
}

static bool read_start(const struct reader *reader, const struct sequence *sequence, size_t most,
                       struct buffer *out)
{
    size_t size = MIN_OF(sequence->length * sequence->item_size, most);
    uint8_t *room = buffer_room(out, size + 1);
    if (!room || !target_read(&reader->target, sequence->data, room, size))
        return false;
    out->size += size;
    return true;
}

static bool read_line_table(const struct reader *reader, uint64_t object, struct buffer *out)
{
    struct sequence lines;
    return bytes_locate(reader, object, &lines) &&
           read_start(reader, &lines, MAX_LINE_TABLE_SIZE, out);
}

static bool read_calls(const struct code_table *table, const struct reader *reader,
                       const struct sequence *bytecode, struct buffer *out)
{
    AUTO_BUFFER struct buffer copy = {0};
    if (!read_start(reader, bytecode, MAX_BYTECODE_SIZE, &copy))
        return false;
    bytecode_put_calls(table->opcodes, copy.data, copy.size, out);
    return !out->failed;
}

/*
 * A freed object keeps its fields, while the strings that they point to are reused. Only its count
 * of references tells: that is 0, or the allocator's link to another block. A free-threaded build
 * has no count there, and never frees a function's names.
 */
static bool is_alive(const struct reader *reader, uint64_t code)
{
    uint64_t count;
    return reader->layout->is_free_threaded ||
           (target_read(&reader->target, code, &count, sizeof(count)) && count &&
            !(count & BITS_OF_ADDRESSES_ONLY));
}

/* Whether the code object outlived the reading of what it points to. */
static bool is_unchanged(const struct reader *reader, const struct raw_python_frame *frame,
                         const struct code_header *header)
{
    struct code_header again;
    uint64_t file_hash = 0;
    return is_alive(reader, frame->code) && read_header(reader, frame->code, &again) &&
           memcmp(&again, header, sizeof(again)) == 0 &&
           fingerprint_of(reader, frame->code, &again, &file_hash) == frame->fingerprint;
}

static bool take_slot(struct code_table *table, uint64_t fingerprint, uint32_t *slot_ret)
{
    struct slots *slots = &table->slots;
    if (table->announced_bytes >= ENOUGH_BYTES &&
        slots_add(slots, fingerprint, table->snapshot, LEAST_SLOTS, slot_ret))
        return true;
    /* The table may still grow for a stack that has used every slot. */
    return slots_add(slots, fingerprint, table->snapshot, EVENT_MAX_SLOTS, slot_ret);
}

static bool announce(struct code_table *table, const struct reader *snapshot_reader,
                     const struct raw_python_frame *frame, uint32_t *slot_ret)
{
    struct reader reader = reader_direct(snapshot_reader);
    struct code_header header;
    struct sequence bytecode;
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer file = {0};
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_BUFFER struct buffer calls = {0};
    if (!read_header(snapshot_reader, frame->code, &header) ||
        !locate_bytecode(&reader, frame->code, &header, &bytecode) ||
        !read_calls(table, &reader, &bytecode, &calls) ||
        !string_read(&reader, header.name, MAX_NAME_LENGTH, &name) ||
        !string_read(&reader, header.file, MAX_FILE_LENGTH, &file) ||
        !read_line_table(&reader, header.line_table, &lines) ||
        !is_unchanged(&reader, frame, &header) ||
        !vector_resize(&table->extents, table->slots.all.count + 1) ||
        !take_slot(table, frame->fingerprint, slot_ret))
        return false;
    table->announced_bytes += name.size + file.size + lines.size + calls.size;
    table->extents.items[*slot_ret] = extent_of(&reader, &header, &bytecode);
    event_put(table->events, &(struct event){.type = EVENT_FUNCTION,
                                             .time_ns = os_now_ns(),
                                             .function = {.process = table->process_id,
                                                          .slot = *slot_ret,
                                                          .first_line = header.first_line,
                                                          .name = {name.data, name.size},
                                                          .file = {file.data, file.size},
                                                          .line_table = {lines.data, lines.size},
                                                          .calls = {calls.data, calls.size}}});
    return true;
}

static bool resolve_frame(struct code_table *table, const struct reader *reader,
                          struct raw_python_frame *frame, struct python_stack *out)
{
    uint32_t slot;
    if (!frame->code)
        return vector_append(&out->frames, (struct python_frame){.function = PYTHON_FRAME_GAP});
    if (!frame->fingerprint)
        frame->fingerprint = take_fingerprint(table, reader, frame->code);
    if (!frame->fingerprint ||
        (!slots_find(&table->slots, frame->fingerprint, table->snapshot, &slot) &&
         !announce(table, reader, frame, &slot)))
        return false;

    const struct code_extent *extent = &table->extents.items[slot];
    if (frame->offset < -BYTECODE_UNIT || frame->offset > extent->size)
        return false;
    frame->is_unstarted = frame->offset < extent->first_traceable && !frame->is_generator;
    frame->is_shim = extent->first_traceable >= extent->size;
    if (frame->is_unstarted)
        return true;
    uint32_t offset = (uint32_t)MAX_OF(frame->offset, 0);
    uint64_t jitted_bytecode =
        frame->is_jitted ? frame->code + (uint64_t)reader->layout->code_size : 0;
    return vector_append(&out->frames,
                         (struct python_frame){slot, offset, frame->anchor, jitted_bytecode});
}

bool code_table_resolve(struct code_table *table, const struct reader *reader,
                        struct raw_python_stack *raw, struct python_stack *out)
{
    table->snapshot++;
    out->frames.count = 0;
    vector_for_each (frame, &raw->frames)
        if (!resolve_frame(table, reader, frame, out))
            return false;
    return true;
}
