/* What a process has published about code that has no file. None of it is trusted. */
#pragma once

#include "formats/base/vector.h"
#include "recorder/event.h"
#include "recorder/writer/batch.h"

/* The most bytes of one symbol's detail. */
#define SYMBOL_MOST_DETAIL_BYTES (8U << 20)

/* What comes with a symbol, for symb to decode. See Symbol in schema/raw.proto. */
enum symbol_detail {
    SYMBOL_PLAIN,
    SYMBOL_LINES,
    SYMBOL_OBJECT,
};

struct symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* An offset into `bytes`. The detail follows the name's NUL. */
    uint32_t detail_size;
    enum symbol_detail detail;
};

/* In the order in which they were published. A zeroed list is empty. */
struct symbol_list {
    VECTOR(struct symbol) symbols;
    struct buffer bytes;
};

/* Leaves the list empty and usable. */
void symbol_list_deinit(struct symbol_list *list);

static inline size_t symbol_list_size(const struct symbol_list *list)
{
    return list->bytes.size + list->symbols.count * sizeof(struct symbol);
}

/* Leaves out a symbol without a name or with an absurd range, and any when out of memory. */
void symbol_list_add(struct symbol_list *list, uint64_t start, uint64_t size, const char *name,
                     enum symbol_detail detail, struct bytes detail_bytes);

void symbol_list_declare(const struct symbol_list *list, const struct symbol *symbol,
                         uint32_t mapping_id, struct batch *batch);

/* Declares a symbol that is in no list. */
void symbol_declare(const char *name, uint64_t start, uint32_t size, uint32_t mapping_id,
                    struct batch *batch);
