/* Names of code that has no file, read from the lines of a text that is not trusted. */
#pragma once

#include "formats/base/vector.h"
#include "recorder/writer/batch.h"

struct symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* An offset into `names`. */
};

/* A zeroed list is empty. */
struct symbol_list {
    VECTOR(struct symbol) symbols;
    struct buffer names;
};

/* Leaves the list empty and usable. */
void symbol_list_deinit(struct symbol_list *list);

/* Without memory the symbol is left out. */
void symbol_list_add(struct symbol_list *list, uint64_t start, uint32_t size, struct bytes name);

void symbol_list_declare(const struct symbol_list *list, const struct symbol *symbol,
                         uint32_t mapping_id, struct batch *batch);

/*
 * Gives `parse` each whole line, without its end, and returns the bytes that they took. A text that
 * fills `capacity` without a line's end is skipped.
 */
size_t lines_parse(char *text, size_t size, size_t capacity,
                   void (*parse)(struct symbol_list *list, const char *line),
                   struct symbol_list *list);

/* Reads a hexadecimal number and the blanks after it. Returns the rest, or null. */
const char *line_take_hex(const char *text, uint64_t *value_ret);
