/* The units of a file of DWARF, and the attributes of their entries. */
#pragma once

#include "symbolizer/dwarf/library.h"
#include "symbolizer/dwarf/line_table.h"

#define NO_OFFSET UINT64_MAX

/* In DWARF's addresses. */
struct range {
    uint64_t start, end;
};

typedef VECTOR(struct range) range_list;

struct unit {
    struct dwarf_file *file;
    struct unit *skeleton; /* Has the lines and addresses: the unit itself, unless it is split. */
    uint64_t offset;       /* Of its root entry. */
    uint64_t end, abbreviations_offset;
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t base_address, addresses_base, ranges_base, lines_offset, split_id;
    const char *build_folder; /* This and the next are borrowed, or null. */
    const char *split_name;
    range_list ranges;
    bool has_read_lines;
    struct line_table lines;
};

struct dwarf_file {
    struct object *object; /* Borrowed. */
    struct library *library;
    VECTOR(struct unit) units; /* In order. */
};

/* Lists the units of a zeroed file, which must not move afterwards. False if there are none. */
bool dwarf_file_init(struct dwarf_file *file, struct object *object, bool is_split,
                     const struct dwarf_file *shared);
void dwarf_file_deinit(struct dwarf_file *file);

/* The unit that holds the offset, or null. */
struct unit *dwarf_file_unit(const struct dwarf_file *file, uint64_t offset);

const struct line_table *unit_lines(struct unit *unit);

static inline void die_release(Dwarf_Die *die)
{
    if (*die)
        dwarf_dealloc_die(*die);
}
#define AUTO_DIE CLEANUP(die_release)

/* These yield null, or `absent`, if there is no such thing or it is damaged. */
Dwarf_Die die_at(const struct unit *unit, uint64_t offset);
const char *die_string(const struct unit *unit, Dwarf_Die die, Dwarf_Half name);
uint64_t die_number(const struct unit *unit, Dwarf_Die die, Dwarf_Half name, uint64_t absent);

/* The offset that the attribute refers to, or NO_OFFSET; and whether it is in dwz's file. */
uint64_t die_reference(const struct unit *unit, Dwarf_Die die, Dwarf_Half name,
                       bool *is_shared_ret);

/* Replaces the list with the entry's code. */
void die_ranges(const struct unit *unit, Dwarf_Die die, range_list *ranges);
