/* Range lists are decoded here: Debian's libdwarf crashes on damaged ones, and fails split ones. */
#include "symbolizer/dwarf/unit.h"

#include "formats/base/search.h"

struct attribute {
    Dwarf_Attribute handle; /* Null if absent. */
    Dwarf_Half form;
};

static void attribute_release(struct attribute *attribute)
{
    if (attribute->handle)
        dwarf_dealloc_attribute(attribute->handle);
}
#define AUTO_ATTRIBUTE CLEANUP(attribute_release)

/* Calls libdwarf with the error argument added, and says whether there is a result. */
#define ASK(unit, function, ...) \
    library_ok((unit)->file->library, function(__VA_ARGS__, &(unit)->file->library->error))

static struct attribute attribute_of(const struct unit *unit, Dwarf_Die die, Dwarf_Half name)
{
    struct attribute attribute = {0};
    if (ASK(unit, dwarf_attr, die, name, &attribute.handle))
        ASK(unit, dwarf_whatform, attribute.handle, &attribute.form);
    return attribute;
}

Dwarf_Die die_at(const struct unit *unit, uint64_t offset)
{
    Dwarf_Die die;
    return ASK(unit, dwarf_offdie_b, unit->file->library->debug, offset, true, &die) ? die : NULL;
}

const char *die_string(const struct unit *unit, Dwarf_Die die, Dwarf_Half name)
{
    AUTO_ATTRIBUTE struct attribute attribute = attribute_of(unit, die, name);
    char *string;
    if (!attribute.handle || !ASK(unit, dwarf_formstring, attribute.handle, &string))
        return NULL;
    /* Without dwz's file, libdwarf succeeds with a placeholder. */
    return strncmp(string, "<DW_FORM_", strlen("<DW_FORM_")) == 0 ? NULL : string;
}

static uint64_t number_of(const struct unit *unit, struct attribute attribute, uint64_t absent)
{
    Dwarf_Signed signed_value;
    Dwarf_Unsigned value;
    if (!attribute.handle)
        return absent;
    if (attribute.form == DW_FORM_implicit_const || attribute.form == DW_FORM_sdata)
        return ASK(unit, dwarf_formsdata, attribute.handle, &signed_value) ? (uint64_t)signed_value
                                                                           : absent;
    if (attribute.form == DW_FORM_sec_offset)
        return ASK(unit, dwarf_global_formref, attribute.handle, &value) ? value : absent;
    return ASK(unit, dwarf_formudata, attribute.handle, &value) ? value : absent;
}

uint64_t die_number(const struct unit *unit, Dwarf_Die die, Dwarf_Half name, uint64_t absent)
{
    AUTO_ATTRIBUTE struct attribute attribute = attribute_of(unit, die, name);
    return number_of(unit, attribute, absent);
}

uint64_t die_reference(const struct unit *unit, Dwarf_Die die, Dwarf_Half name, bool *is_shared_ret)
{
    AUTO_ATTRIBUTE struct attribute attribute = attribute_of(unit, die, name);
    Dwarf_Off offset;
    *is_shared_ret = attribute.form == DW_FORM_GNU_ref_alt;
    return attribute.handle && ASK(unit, dwarf_global_formref, attribute.handle, &offset)
               ? offset
               : NO_OFFSET;
}

static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
    struct cursor table = object_read(unit->skeleton->file->object, ".debug_addr");
    cursor_seek(&table, unit->skeleton->addresses_base + index * unit->address_size);
    return cursor_uint(&table, unit->address_size);
}

static bool is_indexed_address(Dwarf_Half form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct unit *unit, struct attribute attribute)
{
    Dwarf_Unsigned value;
    if (attribute.form == DW_FORM_addr && ASK(unit, dwarf_formaddr, attribute.handle, &value))
        return value;
    if (is_indexed_address(attribute.form) &&
        ASK(unit, dwarf_get_debug_addr_index, attribute.handle, &value))
        return indexed_address(unit, value);
    return 0;
}

static void add_range(const struct unit *unit, range_list *ranges, uint64_t start, uint64_t end)
{
    if (start < end && !vector_append(ranges, (struct range){start, end}))
        unit->file->library->is_damaged = true;
}

static bool read_old_ranges(const struct unit *unit, uint64_t offset, range_list *ranges)
{
    const struct unit *skeleton = unit->skeleton;
    struct cursor in = object_read(skeleton->file->object, ".debug_ranges");
    cursor_seek(&in, offset + (unit == skeleton ? 0 : skeleton->ranges_base));
    for (uint64_t base = skeleton->base_address;;) {
        uint64_t start = cursor_uint(&in, unit->address_size);
        uint64_t end = cursor_uint(&in, unit->address_size);
        if (in.failed || (!start && !end))
            return !in.failed;
        if (start == (unit->address_size == 4 ? UINT32_MAX : UINT64_MAX))
            base = end;
        else
            add_range(unit, ranges, base + start, base + end);
    }
}

static uint64_t read_address(const struct unit *unit, struct cursor *in, bool is_indexed)
{
    return is_indexed ? indexed_address(unit, cursor_varint(in))
                      : cursor_uint(in, unit->address_size);
}

static bool read_ranges(const struct unit *unit, uint64_t value, bool is_index, range_list *ranges)
{
    bool is_split = unit != unit->skeleton;
    struct cursor in =
        object_read(unit->file->object, is_split ? ".debug_rnglists.dwo" : ".debug_rnglists");
    if (is_index) {
        /* A split unit's offsets directly follow the section's header. */
        uint64_t table = is_split ? 4 + 2 * (uint64_t)unit->offset_size : unit->ranges_base;
        cursor_seek(&in, table + value * unit->offset_size);
        value = table + cursor_uint(&in, unit->offset_size);
    }
    cursor_seek(&in, value);
    uint64_t base = unit->skeleton->base_address;
    for (uint8_t kind; (kind = cursor_u8(&in)) != DW_RLE_end_of_list;) {
        bool is_indexed = kind < DW_RLE_offset_pair;
        uint64_t start = kind == DW_RLE_offset_pair ? base + cursor_varint(&in)
                                                    : read_address(unit, &in, is_indexed);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
            base = start;
        else if (kind == DW_RLE_offset_pair)
            add_range(unit, ranges, start, base + cursor_varint(&in));
        else if (kind == DW_RLE_startx_length || kind == DW_RLE_start_length)
            add_range(unit, ranges, start, start + cursor_varint(&in));
        else if (kind == DW_RLE_startx_endx || kind == DW_RLE_start_end)
            add_range(unit, ranges, start, read_address(unit, &in, is_indexed));
        else
            return false;
    }
    return !in.failed;
}

void die_ranges(const struct unit *unit, Dwarf_Die die, range_list *ranges)
{
    ranges->count = 0;
    AUTO_ATTRIBUTE struct attribute high = attribute_of(unit, die, DW_AT_high_pc);
    if (high.handle) {
        AUTO_ATTRIBUTE struct attribute low = attribute_of(unit, die, DW_AT_low_pc);
        uint64_t start = address_of(unit, low);
        bool is_address = high.form == DW_FORM_addr || is_indexed_address(high.form);
        add_range(unit, ranges, start,
                  is_address ? address_of(unit, high) : start + number_of(unit, high, 0));
        return;
    }
    AUTO_ATTRIBUTE struct attribute list = attribute_of(unit, die, DW_AT_ranges);
    uint64_t value = number_of(unit, list, NO_OFFSET);
    if (value == NO_OFFSET)
        return;
    if (unit->version >= 5 ? !read_ranges(unit, value, list.form == DW_FORM_rnglistx, ranges)
                           : !read_old_ranges(unit, value, ranges)) {
        unit->file->library->is_damaged = true;
        ranges->count = 0;
    }
}

static void read_root(struct unit *unit, Dwarf_Die root)
{
    bool is_new = unit->version >= 5;
    unit->addresses_base =
        die_number(unit, root, is_new ? DW_AT_addr_base : DW_AT_GNU_addr_base, 0);
    unit->ranges_base =
        die_number(unit, root, is_new ? DW_AT_rnglists_base : DW_AT_GNU_ranges_base, 0);
    unit->lines_offset = die_number(unit, root, DW_AT_stmt_list, NO_OFFSET);
    if (!is_new)
        unit->split_id = die_number(unit, root, DW_AT_GNU_dwo_id, 0);
    unit->build_folder = die_string(unit, root, DW_AT_comp_dir);
    unit->split_name = die_string(unit, root, is_new ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    AUTO_ATTRIBUTE struct attribute low = attribute_of(unit, root, DW_AT_low_pc);
    unit->base_address = address_of(unit, low);
    die_ranges(unit, root, &unit->ranges);
}

static bool add_next_unit(struct dwarf_file *file)
{
    struct unit unit = {.file = file};
    Dwarf_Debug debug = file->library->debug;
    Dwarf_Unsigned unused;
    Dwarf_Unsigned end;
    Dwarf_Off abbreviations;
    Dwarf_Half address_size;
    Dwarf_Half offset_size;
    Dwarf_Half unused_half;
    Dwarf_Half type;
    Dwarf_Sig8 signature = {0};
    Dwarf_Off offset;
    AUTO_DIE Dwarf_Die root = NULL;
    if (!ASK(&unit, dwarf_next_cu_header_d, debug, true, &unused, &unit.version, &abbreviations,
             &address_size, &offset_size, &unused_half, &signature, &unused, &end, &type) ||
        !ASK(&unit, dwarf_siblingof_b, debug, NULL, true, &root) ||
        !ASK(&unit, dwarf_dieoffset, root, &offset))
        return false;
    unit.offset = offset;
    unit.end = end;
    unit.abbreviations_offset = abbreviations;
    unit.address_size = (uint8_t)address_size;
    unit.offset_size = (uint8_t)offset_size;
    memcpy(&unit.split_id, &signature, sizeof(unit.split_id));
    return vector_append(&file->units, unit);
}

bool dwarf_file_init(struct dwarf_file *file, struct object *object, bool is_split,
                     const struct dwarf_file *shared)
{
    file->object = object;
    file->library = library_open(object, is_split);
    while (file->library && add_next_unit(file)) {
    }
    /* Tying any earlier can end the list of units early. */
    if (file->library && shared && shared->library)
        library_ok(file->library, dwarf_set_tied_dbg(file->library->debug, shared->library->debug,
                                                     &file->library->error));
    vector_for_each (unit, &file->units) {
        unit->skeleton = unit;
        AUTO_DIE Dwarf_Die root = die_at(unit, unit->offset);
        if (root && !is_split)
            read_root(unit, root);
        else if (root && unit->version < 5)
            unit->split_id = die_number(unit, root, DW_AT_GNU_dwo_id, 0);
    }
    return file->units.count > 0;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    vector_for_each (unit, &file->units) {
        vector_deinit(&unit->ranges);
        line_table_deinit(&unit->lines);
    }
    vector_deinit(&file->units);
    library_close(TAKE(file->library));
}

struct unit *dwarf_file_unit(const struct dwarf_file *file, uint64_t offset)
{
    size_t low = COUNT_LEADING(file->units.count, i, file->units.items[i].offset <= offset);
    return low ? &file->units.items[low - 1] : NULL;
}

const struct line_table *unit_lines(struct unit *unit)
{
    if (!unit->has_read_lines && unit->lines_offset != NO_OFFSET) {
        struct object *object = unit->file->object;
        struct line_sections sections = {object_read(object, ".debug_line"),
                                         object_read(object, ".debug_line_str"),
                                         object_read(object, ".debug_str")};
        if (!line_table_read(&unit->lines, &sections, unit->lines_offset))
            unit->file->library->is_damaged = true;
    }
    unit->has_read_lines = true;
    return &unit->lines;
}
