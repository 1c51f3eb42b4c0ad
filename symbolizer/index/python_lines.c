/* CPython describes the formats in Objects/lnotab_notes.txt and Objects/locations.md. */
#include "symbolizer/index/python_lines.h"

#include "formats/base/cursor.h"
#include "formats/base/search.h"

enum {
    INSTRUCTION_BYTES = 2,
    LINETABLE_NO_LINE = -128,
};

enum location_code {
    LOCATION_ONE_LINE = 10, /* This and the next two move 0, 1 and 2 lines. Those below, none. */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

void python_lines_deinit(struct python_lines *lines)
{
    vector_deinit(&lines->runs);
}

static bool add_run(struct python_lines *lines, uint64_t end, int64_t line)
{
    struct python_line_run run = {end, line > 0 && line <= INT32_MAX ? (uint32_t)line : 0};
    if (lines->runs.count && lines->runs.items[lines->runs.count - 1].line == run.line)
        lines->runs.count--;
    return vector_append(&lines->runs, run);
}

/* Each pair steps over some bytes, and then changes the line. */
static bool decode_lnotab(struct python_lines *lines, struct cursor table, int64_t line)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2; line += (int8_t)cursor_u8(&table)) {
        end += cursor_u8(&table);
        if (!add_run(lines, end, line))
            return false;
    }
    return add_run(lines, UINT64_MAX, line);
}

/* Each pair changes the line, and then covers some bytes. */
static bool decode_linetable(struct python_lines *lines, struct cursor table, int64_t line)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2;) {
        end += cursor_u8(&table);
        int8_t change = (int8_t)cursor_u8(&table);
        if (change != LINETABLE_NO_LINE)
            line += change;
        if (!add_run(lines, end, change == LINETABLE_NO_LINE ? 0 : line))
            return false;
    }
    return true;
}

/* Groups of 6 bits, least first, with the sign in the lowest bit. */
static int64_t read_line_change(struct cursor *table)
{
    uint64_t code = 0;
    uint8_t byte = 0x40;
    for (int shift = 0; byte & 0x40 && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        code |= (uint64_t)(byte & 0x3f) << shift;
    }
    return code & 1 ? -(int64_t)(code >> 1) : (int64_t)(code >> 1);
}

/* Only the first byte of an entry has its top bit set, which steps over the columns. */
static bool decode_locations(struct python_lines *lines, struct cursor table, int64_t line)
{
    for (uint64_t end = 0; cursor_left(&table);) {
        uint8_t first = cursor_u8(&table);
        if (!(first & 0x80))
            continue;
        int code = first >> 3 & 15;
        end += (uint64_t)((first & 7) + 1) * INSTRUCTION_BYTES;
        if (code == LOCATION_NO_COLUMNS || code == LOCATION_LONG)
            line += read_line_change(&table);
        else if (code >= LOCATION_ONE_LINE && code < LOCATION_NO_COLUMNS)
            line += code - LOCATION_ONE_LINE;
        if (!table.failed && !add_run(lines, end, code == LOCATION_NONE ? 0 : line))
            return false;
    }
    return true;
}

bool python_lines_decode(struct python_lines *lines, const Raw__Function *function)
{
    struct cursor table = cursor_over(function->line_table.data, function->line_table.len);
    switch (function->line_format) {
    case RAW__FUNCTION__LINE_FORMAT__LNOTAB:
        return decode_lnotab(lines, table, function->first_line);
    case RAW__FUNCTION__LINE_FORMAT__LINETABLE:
        return decode_linetable(lines, table, function->first_line);
    case RAW__FUNCTION__LINE_FORMAT__LOCATIONS:
        return decode_locations(lines, table, function->first_line);
    default:
        return true;
    }
}

uint32_t python_lines_find(const struct python_lines *lines, uint64_t offset)
{
    size_t low = COUNT_LEADING(lines->runs.count, i, lines->runs.items[i].end <= offset);
    return low < lines->runs.count ? lines->runs.items[low].line : 0;
}
