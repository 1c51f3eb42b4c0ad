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

/*
 * Adds each whole line of the form START SIZE NAME, and returns the bytes that the lines took. With
 * a null list they are skipped, as is a text that fills `capacity` without a line's end.
 */
size_t symbol_list_parse(struct symbol_list *list, char *text, size_t size, size_t capacity);

void symbol_declare(const char *name, uint64_t start, uint32_t size, uint32_t mapping_id,
                    struct batch *batch);
