/* Section 7.3.5 of DWARF 5 has the index. Its version 2 is GNU's extension of DWARF 4. */
#include "symbolizer/dwarf/package.h"

enum {
    HEADER_BYTES = 16,
    ID_BYTES = 8,
    CELL_BYTES = 4,
};

struct unit_index {
    struct cursor bytes;
    uint16_t version;
    uint64_t columns;
    uint64_t units;
    uint64_t slots;
};

static uint64_t read_at(struct unit_index *index, uint64_t offset, size_t size)
{
    cursor_seek(&index->bytes, offset);
    return cursor_uint(&index->bytes, size);
}

/* Counted from 1, or 0. */
static uint64_t find_row(struct unit_index *index, uint64_t id)
{
    uint64_t mask = index->slots - 1;
    uint64_t slot = id & mask;
    for (uint64_t tries = 0; tries < index->slots; tries++) {
        uint64_t row =
            read_at(index, HEADER_BYTES + index->slots * ID_BYTES + slot * CELL_BYTES, CELL_BYTES);
        if (!row || read_at(index, HEADER_BYTES + slot * ID_BYTES, ID_BYTES) == id)
            return row;
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    return 0;
}

/* Row 0 says which section each column is for. Rows of offsets follow, and then rows of sizes. */
static uint64_t read_cell(struct unit_index *index, uint64_t row, uint64_t column)
{
    uint64_t table = HEADER_BYTES + index->slots * (ID_BYTES + CELL_BYTES);
    return read_at(index, table + (row * index->columns + column) * CELL_BYTES, CELL_BYTES);
}

/* Null for a section that is not needed. */
static const char *section_name(uint64_t kind, uint16_t version)
{
    static const char *const names[] = {
        [1] = ".debug_info.dwo",
        [3] = ".debug_abbrev.dwo",
        [6] = ".debug_str_offsets.dwo",
        [8] = ".debug_rnglists.dwo",
    };
    return kind < ARRAY_COUNT(names) - (version < 5) ? names[kind] : NULL;
}

static bool add_section(struct object *unit, const char *name, struct cursor whole, uint64_t offset,
                        uint64_t size)
{
    cursor_seek(&whole, offset);
    struct object_section part = {.name = name, .size = size, .data = cursor_bytes(&whole, size)};
    return !whole.failed && (!size || vector_append(&unit->sections, part));
}

bool package_extract(struct object *package, uint64_t unit_id, struct object *unit_ret)
{
    struct unit_index index = {.bytes = object_read(package, ".debug_cu_index")};
    index.version = (uint16_t)cursor_u32(&index.bytes);
    index.columns = cursor_u32(&index.bytes);
    index.units = cursor_u32(&index.bytes);
    index.slots = cursor_u32(&index.bytes);
    uint64_t row = find_row(&index, unit_id);
    struct cursor strings = object_read(package, ".debug_str.dwo");
    unit_ret->address_size = package->address_size;
    bool is_sound = row && row <= index.units &&
                    add_section(unit_ret, ".debug_str.dwo", strings, 0, strings.size);
    for (uint64_t column = 0; is_sound && column < index.columns; column++) {
        const char *name = section_name(read_cell(&index, 0, column), index.version);
        uint64_t offset = read_cell(&index, row, column);
        uint64_t size = read_cell(&index, index.units + row, column);
        is_sound = !index.bytes.failed &&
                   (!name || add_section(unit_ret, name, object_read(package, name), offset, size));
    }
    return is_sound;
}
