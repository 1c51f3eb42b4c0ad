#include "formats/raw/runtime_symbols.h"

#include "formats/base/hash.h"

enum {
    /* Only code that was replaced this often, with no sample of its neighbour, goes unnamed. */
    MOST_LINKS_TRIED = 1024,
};

void runtime_symbols_deinit(struct runtime_symbols *symbols)
{
    map_deinit(&symbols->newest);
    vector_deinit(&symbols->links);
    *symbols = (struct runtime_symbols){0};
}

static uint64_t block_key(uint64_t mapping_id, int size_class, uint64_t address)
{
    return hash_mix(hash_mix(mapping_id, (uint64_t)size_class), address >> size_class) >> 1;
}

static bool add_link(struct runtime_symbols *symbols, uint64_t key, const Raw__Symbol *symbol)
{
    uint64_t *newest = map_slot(&symbols->newest, key);
    if (!newest || !vector_append(&symbols->links, (struct runtime_symbol_link){symbol, *newest}))
        return false;
    *newest = symbols->links.count;
    return true;
}

bool runtime_symbols_add(struct runtime_symbols *symbols, const Raw__Symbol *symbol)
{
    if (symbol->size == 0 || symbol->size > INT64_MAX || symbol->name.len == 0)
        return true;
    int size_class = 64 - __builtin_clzll(symbol->size);
    symbols->size_classes |= UINT64_C(1) << size_class;
    uint64_t first = block_key(symbol->mapping_id, size_class, symbol->start);
    uint64_t last = block_key(symbol->mapping_id, size_class, symbol->start + symbol->size - 1);
    return add_link(symbols, first, symbol) && (first == last || add_link(symbols, last, symbol));
}

const Raw__Symbol *runtime_symbols_find(const struct runtime_symbols *symbols, uint64_t mapping_id,
                                        uint64_t address)
{
    uint64_t best = 0;
    int tried = 0;
    for (uint64_t classes = symbols->size_classes; classes; classes &= classes - 1) {
        const uint64_t *newest =
            map_find(&symbols->newest, block_key(mapping_id, __builtin_ctzll(classes), address));
        for (uint64_t at = newest ? *newest : 0; at > best;) {
            const struct runtime_symbol_link *link = &symbols->links.items[at - 1];
            const Raw__Symbol *symbol = link->symbol;
            if (++tried > MOST_LINKS_TRIED)
                return NULL;
            if (symbol->mapping_id == mapping_id && address - symbol->start < symbol->size)
                best = at;
            at = link->older;
        }
    }
    return best ? symbols->links.items[best - 1].symbol : NULL;
}
