/* CPython describes the formats in Objects/lnotab_notes.txt and Objects/locations.md. */
#include "symbolizer/source/python_lines.h"

#include "formats/base/cursor.h"
#include "formats/base/search.h"
#include "formats/raw/sample_block.h"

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

static struct python_span whole_line(uint64_t end, int64_t line)
{
    return (struct python_span){end, line, line, -1, -1};
}

/* Each pair steps over some bytes, and then changes the line. */
static bool visit_lnotab(struct cursor table, int64_t line, python_span_visitor *visit,
                         void *context)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2; line += (int8_t)cursor_u8(&table)) {
        uint8_t size = cursor_u8(&table);
        struct python_span span = whole_line(end += size, line);
        if (size && !visit(context, &span))
            return false;
    }
    struct python_span rest = whole_line(UINT64_MAX, line);
    return visit(context, &rest);
}

/* Each pair changes the line, and then covers some bytes. */
static bool visit_linetable(struct cursor table, int64_t line, python_span_visitor *visit,
                            void *context)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2;) {
        uint8_t size = cursor_u8(&table);
        int8_t change = (int8_t)cursor_u8(&table);
        if (change != LINETABLE_NO_LINE)
            line += change;
        struct python_span span = whole_line(end += size, change == LINETABLE_NO_LINE ? 0 : line);
        if (size && !visit(context, &span))
            return false;
    }
    return true;
}

/* Groups of 6 bits, least first. */
static int64_t read_number(struct cursor *table)
{
    uint64_t number = 0;
    uint8_t byte = 0x40;
    for (int shift = 0; byte & 0x40 && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        number |= (uint64_t)(byte & 0x3f) << shift;
    }
    return (int64_t)number;
}

/* Reads what follows the first byte of an entry, and moves *line. */
static struct python_span read_location(struct cursor *table, int code, int64_t *line)
{
    if (code == LOCATION_NO_COLUMNS || code == LOCATION_LONG) {
        int64_t change = read_number(table);
        *line += change & 1 ? -(change >> 1) : change >> 1;
    } else if (code >= LOCATION_ONE_LINE && code < LOCATION_NO_COLUMNS) {
        *line += code - LOCATION_ONE_LINE;
    }
    struct python_span span = whole_line(0, code == LOCATION_NONE || table->failed ? 0 : *line);
    /* From a copy: a table without its columns still has lines. */
    struct cursor columns = *table;
    if (code == LOCATION_LONG) {
        span.end_line += read_number(&columns);
        span.column = read_number(&columns) - 1;
        span.end_column = read_number(&columns) - 1;
    } else if (code < LOCATION_ONE_LINE) {
        uint8_t byte = cursor_u8(&columns);
        span.column = code * 8 + (byte >> 4 & 7);
        span.end_column = span.column + (byte & 15);
    } else if (code < LOCATION_NO_COLUMNS) {
        span.column = cursor_u8(&columns);
        span.end_column = cursor_u8(&columns);
    }
    return span;
}

/* Only the first byte of an entry has its top bit set, which steps over the columns. */
static bool visit_locations(struct cursor table, int64_t line, python_span_visitor *visit,
                            void *context)
{
    for (uint64_t end = 0; cursor_left(&table);) {
        uint8_t first = cursor_u8(&table);
        if (!(first & 0x80))
            continue;
        struct python_span span = read_location(&table, first >> 3 & 15, &line);
        span.end = end += (uint64_t)((first & 7) + 1) * INSTRUCTION_BYTES;
        if (!visit(context, &span))
            return false;
    }
    return true;
}

bool python_lines_visit(const Raw__Function *function, python_span_visitor *visit, void *context)
{
    struct cursor table = cursor_over(function->line_table.data, function->line_table.len);
    switch (function->line_format) {
    case RAW__FUNCTION__LINE_FORMAT__LNOTAB:
        return visit_lnotab(table, function->first_line, visit, context);
    case RAW__FUNCTION__LINE_FORMAT__LINETABLE:
        return visit_linetable(table, function->first_line, visit, context);
    case RAW__FUNCTION__LINE_FORMAT__LOCATIONS:
        return visit_locations(table, function->first_line, visit, context);
    default:
        return true;
    }
}

static bool add_run(void *context, const struct python_span *span)
{
    struct python_lines *lines = context;
    struct python_line_run run = {
        span->end, span->line > 0 && span->line <= INT32_MAX ? (uint32_t)span->line : 0};
    if (lines->runs.count && lines->runs.items[lines->runs.count - 1].line == run.line)
        lines->runs.count--;
    return vector_append(&lines->runs, run);
}

bool python_lines_decode(struct python_lines *lines, const Raw__Function *function)
{
    return python_lines_visit(function, add_run, lines);
}

uint32_t python_lines_find(const struct python_lines *lines, uint64_t offset)
{
    size_t low =
        COUNT_LEADING(lines->runs.count, i, lines->runs.items[i].end <= raw_offset_first(offset));
    return low < lines->runs.count && raw_offset_last(offset) < lines->runs.items[low].end
               ? lines->runs.items[low].line
               : 0;
}
