#include "symbolizer/dwarf/line_table.h"

#include <dwarf.h>

#include "formats/base/text.h"

struct header {
    struct cursor in;
    const struct line_sections *sections;
    uint8_t offset_size;
};

void line_table_deinit(struct line_table *table)
{
    vector_deinit(&table->folders);
    vector_deinit(&table->files);
    *table = (struct line_table){0};
}

static const char *string_at(struct cursor section, uint64_t offset)
{
    cursor_seek(&section, offset);
    return cursor_string(&section);
}

/* Reads a string into `name`, or a number into `folder`. */
static struct line_path read_field(struct header *header, uint64_t form)
{
    struct cursor *in = &header->in;
    struct line_path value = {0};
    if (form == DW_FORM_string)
        value.name = cursor_string(in);
    else if (form == DW_FORM_line_strp)
        value.name =
            string_at(header->sections->line_strings, cursor_uint(in, header->offset_size));
    else if (form == DW_FORM_strp)
        value.name = string_at(header->sections->strings, cursor_uint(in, header->offset_size));
    else if (form == DW_FORM_udata)
        value.folder = cursor_varint(in);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        value.folder = cursor_uint(in, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        value.folder = cursor_uint(in, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16 || form == DW_FORM_block)
        cursor_bytes(in, form == DW_FORM_block ? cursor_varint(in) : 16);
    else
        in->failed = true;
    return value;
}

static void read_described_list(struct header *header, line_path_list *list)
{
    struct cursor *in = &header->in;
    uint8_t field_count = cursor_u8(in);
    struct cursor formats = *in;
    for (int i = 0; i < 2 * field_count; i++)
        cursor_varint(in);
    uint64_t count = cursor_varint(in);
    in->failed |= count && !field_count;
    for (; count && !in->failed; count--) {
        struct line_path path = {0};
        struct cursor format = formats;
        for (int i = 0; i < field_count; i++) {
            uint64_t content = cursor_varint(&format);
            struct line_path value = read_field(header, cursor_varint(&format));
            if (content == DW_LNCT_path)
                path.name = value.name;
            else if (content == DW_LNCT_directory_index)
                path.folder = value.folder;
        }
        in->failed |= !vector_append(list, path);
    }
}

/* Before DWARF 5, numbers start at 1. */
static void read_plain_list(struct cursor *in, line_path_list *list, bool has_numbers)
{
    struct line_path path = {0};
    while (vector_append(list, path) && (path.name = cursor_string(in)) && path.name[0]) {
        if (has_numbers) {
            path.folder = cursor_varint(in);
            cursor_varint(in); /* The time. */
            cursor_varint(in); /* The size. */
        }
    }
}

bool line_table_read(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset)
{
    struct header header = {sections->lines, sections, 4};
    struct cursor *in = &header.in;
    cursor_seek(in, offset);
    uint64_t length = cursor_u32(in);
    if (length == UINT32_MAX)
        length = cursor_uint(in, header.offset_size = 8);
    const uint8_t *content = cursor_bytes(in, length);
    *in = cursor_over(content, content ? length : 0);
    uint16_t version = cursor_u16(in);
    cursor_bytes(in, version >= 5 ? 2 : 0); /* The sizes of addresses and segments. */
    uint64_t header_length = cursor_uint(in, header.offset_size);
    table->program = *in;
    cursor_bytes(&table->program, header_length);
    table->instruction_size = cursor_u8(in);
    cursor_bytes(in, version >= 4 ? 2 : 1); /* Operations per instruction; default_is_stmt. */
    table->line_base = (int8_t)cursor_u8(in);
    table->line_range = cursor_u8(in);
    table->opcode_base = cursor_u8(in);
    table->operand_counts = cursor_bytes(in, (uint64_t)table->opcode_base - 1);
    if (version >= 5) {
        read_described_list(&header, &table->folders);
        read_described_list(&header, &table->files);
    } else {
        read_plain_list(in, &table->folders, false);
        read_plain_list(in, &table->files, true);
    }
    if (!in->failed && !table->program.failed && table->line_range && version >= 2 && version <= 5)
        return true;
    line_table_deinit(table);
    return false;
}

static void put_folder(struct buffer *out, const char *folder)
{
    buffer_put_string(out, folder);
    if (folder[0] && folder[strlen(folder) - 1] != '/')
        buffer_put_u8(out, '/');
}

void line_table_put_path(const struct line_table *table, uint64_t file, const char *build_folder,
                         struct buffer *out)
{
    const struct line_path *path = file < table->files.count ? &table->files.items[file] : NULL;
    if (!path || !path->name)
        return;
    const line_path_list *folders = &table->folders;
    const char *folder = path->folder < folders->count ? folders->items[path->folder].name : NULL;
    if (folders->count && folders->items[0].name)
        build_folder = folders->items[0].name;
    if (!text_is_absolute(path->name)) {
        if (build_folder && folder != build_folder && !(folder && text_is_absolute(folder)))
            put_folder(out, build_folder);
        put_folder(out, folder ? folder : "");
    }
    buffer_put_string(out, path->name);
}

enum effect {
    EFFECT_NONE,
    EFFECT_ROW,
    EFFECT_LAST_ROW,
};

static enum effect run_extended(struct cursor *in, struct line_row *state)
{
    uint64_t length = cursor_varint(in);
    const uint8_t *bytes = cursor_bytes(in, length);
    struct cursor operands = cursor_over(bytes, bytes ? length : 0);
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        state->start = cursor_uint(&operands, cursor_left(&operands));
    return opcode == DW_LNE_end_sequence ? EFFECT_LAST_ROW : EFFECT_NONE;
}

static enum effect run_opcode(const struct line_table *table, struct cursor *in,
                              struct line_row *state)
{
    uint8_t opcode = cursor_u8(in);
    uint64_t size = table->instruction_size;
    if (opcode >= table->opcode_base) {
        int special = opcode - table->opcode_base;
        state->start += size * (uint64_t)(special / table->line_range);
        state->line += (uint32_t)(table->line_base + special % table->line_range);
        return EFFECT_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(in, state);
    case DW_LNS_copy:
        return EFFECT_ROW;
    case DW_LNS_advance_pc:
        state->start += size * cursor_varint(in);
        break;
    case DW_LNS_advance_line:
        state->line += (uint32_t)cursor_sleb128(in);
        break;
    case DW_LNS_set_file:
        state->file = cursor_varint(in);
        break;
    case DW_LNS_set_column:
        state->column = (uint32_t)cursor_varint(in);
        break;
    case DW_LNS_const_add_pc:
        state->start += size * (uint64_t)((UINT8_MAX - table->opcode_base) / table->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        state->start += cursor_u16(in);
        break;
    default:
        for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_varint(in);
    }
    return EFFECT_NONE;
}

bool line_table_run(const struct line_table *table,
                    void (*visit)(void *context, const struct line_row *row), void *context)
{
    static const struct line_row initial = {.file = 1, .line = 1};
    struct cursor in = table->program;
    struct line_row state = initial;
    struct line_row row = initial;
    bool has_row = false;
    while (cursor_left(&in)) {
        enum effect effect = run_opcode(table, &in, &state);
        if (effect == EFFECT_NONE)
            continue;
        row.end = state.start;
        if (!has_row)
            state.sequence_start = state.start;
        else if (row.start < row.end)
            visit(context, &row);
        row = state;
        has_row = effect == EFFECT_ROW;
        if (!has_row)
            state = initial;
    }
    return !in.failed;
}
