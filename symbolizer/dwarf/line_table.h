/*
 * Line tables of DWARF 2 to 5. They are decoded here because that is ten times quicker than
 * libdwarf's rows, and because Debian's libdwarf starts DWARF 5 programs in the wrong file.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/cursor.h"
#include "formats/base/vector.h"

/* .debug_line, .debug_line_str and .debug_str */
struct line_sections {
    struct cursor lines, line_strings, strings;
};

struct line_path {
    const char *name; /* Borrowed from a section. Null if unknown. */
    uint64_t folder;
};

typedef VECTOR(struct line_path) line_path_list;

/* A zeroed table is empty. */
struct line_table {
    line_path_list folders, files; /* By the numbers that DWARF uses. */
    struct cursor program;
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
};

/* The addresses from `start` up to `end` have this position. */
struct line_row {
    uint64_t sequence_start, start, end, file;
    uint32_t line, column;
};

void line_table_deinit(struct line_table *table);

/* Reads the header at `offset`. If that is damaged, yields false and leaves the table empty. */
bool line_table_read(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset);

/* Appends the file's full path, or nothing. `build_folder` may be null. */
void line_table_put_path(const struct line_table *table, uint64_t file, const char *build_folder,
                         struct buffer *out);

/* False if the program is damaged. */
bool line_table_run(const struct line_table *table,
                    void (*visit)(void *context, const struct line_row *row), void *context);
