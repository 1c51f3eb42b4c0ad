#include "symbolizer/object/symbol_table.h"

#include "formats/base/search.h"

enum {
    /* Assembly code has entry points inside functions, but never many. */
    MOST_NESTED = 16,
};

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->symbols);
}

static int compare_starts(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* `read` is better than `__read`, and that than `__GI___libc_read`. */
static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
    if (a->size != b->size || !a->name || !b->name)
        return a->size > b->size;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    if (strspn(a->name, "_") != strspn(b->name, "_"))
        return strspn(a->name, "_") < strspn(b->name, "_");
    if (strlen(a->name) != strlen(b->name))
        return strlen(a->name) < strlen(b->name);
    return strcmp(a->name, b->name) < 0;
}

void symbol_table_sort(struct symbol_table *table)
{
    vector_sort(&table->symbols, compare_starts);
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    vector_for_each (symbol, &table->symbols) {
        if (!kept || symbols[kept - 1].start != symbol->start)
            symbols[kept++] = *symbol;
        else if (is_better_alias(symbol, &symbols[kept - 1]))
            symbols[kept - 1] = *symbol;
    }
    table->symbols.count = kept;
}

static size_t count_up_to(const struct symbol_table *table, uint64_t address)
{
    return COUNT_LEADING(table->symbols.count, i, table->symbols.items[i].start <= address);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t count = count_up_to(table, address);
    for (size_t back = 1; back <= MIN_OF(count, MOST_NESTED); back++) {
        const struct symbol *symbol = &table->symbols.items[count - back];
        if (address - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
    size_t count = count_up_to(table, address);
    const struct symbol *symbol = count ? &table->symbols.items[count - 1] : NULL;
    return symbol && symbol->start == address ? symbol : NULL;
}
