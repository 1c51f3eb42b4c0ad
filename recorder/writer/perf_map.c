/*
 * Entries come unsorted and may overlap, the later one winning. So it is the hits that are sorted,
 * and the entries are laid over them from the last to the first.
 */
#include "recorder/writer/perf_map.h"

#include "formats/base/file.h"
#include "formats/base/search.h"

#define READ_BYTES 65536U

/* Of a longer file, only so much of the end is held. */
#define MOST_HELD_BYTES (32U << 20)

void perf_map_deinit(struct perf_map *map)
{
    symbol_list_deinit(&map->list);
    vector_deinit(&map->fresh);
    vector_deinit(&map->known);
}

static void start_over(struct perf_map *map, uint64_t offset)
{
    symbol_list_deinit(&map->list);
    map->symbols_seen = 0;
    map->read_bytes = offset;
}

void perf_map_read(struct perf_map *map)
{
    uint64_t size;
    AUTO_CLOSE int fd = target_open_perf_map(map->pid, map->own_pid, &map->user, &size);
    if (fd < 0)
        return;
    if (size < map->read_bytes)
        start_over(map, 0);
    uint64_t held = map->list.names.size + map->list.symbols.count * sizeof(struct symbol);
    bool is_within_line = held + (size - map->read_bytes) > MOST_HELD_BYTES;
    if (is_within_line)
        start_over(map, size - MIN_OF(size, MOST_HELD_BYTES / 2));

    AUTO_FREE char *text = malloc(READ_BYTES);
    while (text && map->read_bytes < size) {
        size_t part = MIN_OF(size - map->read_bytes, READ_BYTES);
        if (!file_read_at(fd, map->read_bytes, text, part))
            return;
        const char *end = memchr(text, '\n', part);
        if (is_within_line && end)
            part = (size_t)(end + 1 - text);
        size_t taken =
            symbol_list_parse(is_within_line ? NULL : &map->list, text, part, READ_BYTES);
        if (!taken)
            return;
        is_within_line = !end;
        map->read_bytes += taken;
    }
}

void perf_map_note(struct perf_map *map, uint64_t address, uint32_t mapping_id, struct epoch *epoch)
{
    if (map->epoch != epoch->number)
        map->known.count = 0;
    map->epoch = epoch->number;
    map->is_in_use = true;
    batch_check(epoch->batch, vector_append(&map->fresh, (struct jit_hit){address, mapping_id, 0}));
}

static int compare_hits(const void *first, const void *second)
{
    const struct jit_hit *a = first;
    const struct jit_hit *b = second;
    return (a->address > b->address) - (a->address < b->address);
}

static size_t count_below(const struct jit_hit *hits, size_t count, uint64_t address)
{
    return COUNT_LEADING(count, i, hits[i].address < address);
}

/* Gives each hit the last symbol from `first` on that covers it, or none. */
static void lay_over(const struct symbol_list *list, size_t first, struct jit_hit *hits,
                     size_t count)
{
    /* Huge entries that all overlap would otherwise cost entries times hits. */
    size_t budget = 64 * (count + list->symbols.count);
    size_t unnamed = count;
    for (size_t i = 0; i < count; i++)
        hits[i].symbol = 0;
    for (size_t number = list->symbols.count; number > first && unnamed && budget; number--) {
        const struct symbol *symbol = &list->symbols.items[number - 1];
        for (size_t i = count_below(hits, count, symbol->start);
             i < count && hits[i].address - symbol->start < symbol->size && budget; i++, budget--) {
            unnamed -= !hits[i].symbol;
            hits[i].symbol = hits[i].symbol ? hits[i].symbol : (uint32_t)number;
        }
    }
}

static void retire_renamed(struct perf_map *map, struct epoch *epoch)
{
    if (map->epoch != epoch->number)
        map->known.count = 0;
    if (map->symbols_seen == map->list.symbols.count)
        return;
    lay_over(&map->list, map->symbols_seen, map->known.items, map->known.count);
    map->symbols_seen = map->list.symbols.count;
    vector_for_each (hit, &map->known) {
        struct mapping *mapping = epoch->mappings.items[hit->mapping_id - 1];
        if (hit->symbol && mapping->id == hit->mapping_id)
            mapping->epoch = 0;
    }
}

static int compare_symbols(const void *first, const void *second)
{
    const struct jit_hit *a = first;
    const struct jit_hit *b = second;
    if (a->symbol != b->symbol)
        return a->symbol < b->symbol ? -1 : 1;
    return (a->mapping_id > b->mapping_id) - (a->mapping_id < b->mapping_id);
}

static void declare(const struct symbol_list *list, const struct jit_hit *hit, struct batch *batch)
{
    const struct symbol *symbol = &list->symbols.items[hit->symbol - 1];
    symbol_declare((const char *)list->names.data + symbol->name, symbol->start, symbol->size,
                   hit->mapping_id, batch);
}

void perf_map_update(struct perf_map *map, struct epoch *epoch)
{
    if (!map->is_in_use)
        return;
    map->is_in_use = false;
    perf_map_read(map);
    retire_renamed(map, epoch);
    if (!map->fresh.count)
        return;

    vector_sort(&map->fresh, compare_hits);
    lay_over(&map->list, 0, map->fresh.items, map->fresh.count);
    /* In the file's order, since a reader too lets the later one win. */
    vector_sort(&map->fresh, compare_symbols);
    vector_for_each (hit, &map->fresh) {
        if (hit->symbol && (hit == map->fresh.items || compare_symbols(hit - 1, hit) != 0))
            declare(&map->list, hit, epoch->batch);
        batch_check(epoch->batch, vector_append(&map->known, *hit));
    }
    map->fresh.count = 0;
    vector_sort(&map->known, compare_hits);
}
