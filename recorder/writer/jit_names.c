/*
 * Entries come unsorted and may overlap, the later one winning. So it is the hits that are sorted,
 * and the entries are laid over them from the last to the first.
 */
#include "recorder/writer/jit_names.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/base/file.h"
#include "formats/base/search.h"
#include "recorder/writer/jitdump.h"
#include "recorder/writer/perf_map.h"

/* Beyond this, the older entries are forgotten. */
#define MOST_HELD_BYTES (32U << 20)

/* How many objects may be looked at between updates, for a list that changes all the time. */
#define MOST_OBJECTS_SEEN 20000U

void jit_names_deinit(struct jit_names *names)
{
    buffer_deinit(&names->jitdump_path);
    gdb_jit_deinit(&names->gdb);
    symbol_list_deinit(&names->list);
    vector_deinit(&names->fresh);
    vector_deinit(&names->known);
    map_deinit(&names->declared_objects);
}

static void forget_symbols(struct jit_names *names)
{
    symbol_list_deinit(&names->list);
    gdb_jit_deinit(&names->gdb);
    map_clear(&names->declared_objects);
    names->symbols_seen = 0;
}

static void read_perf_map(struct jit_names *names)
{
    char path[32];
    uint64_t size;
    (void)snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", names->own_pid);
    AUTO_CLOSE int fd = target_open_own_file(names->pid, names->own_pid, path, &names->user, &size);
    if (fd < 0)
        return;
    if (size < names->perf_map_offset ||
        symbol_list_size(&names->list) + (size - names->perf_map_offset) > MOST_HELD_BYTES) {
        forget_symbols(names);
        names->perf_map_offset = size - MIN_OF(size, MOST_HELD_BYTES / 2);
    }
    perf_map_read(fd, size, &names->perf_map_offset, &names->list);
}

static void read_jitdump(struct jit_names *names)
{
    uint64_t size;
    if (!names->jitdump_path.size)
        return;
    AUTO_CLOSE int fd = target_open_own_file(
        names->pid, names->own_pid, buffer_string(&names->jitdump_path), &names->user, &size);
    if (fd >= 0)
        jitdump_read(fd, size, &names->jitdump_offset, &names->list, MOST_HELD_BYTES);
}

static bool copy_object(struct jit_names *names, uint64_t address)
{
    return symbol_list_size(&names->list) > MOST_HELD_BYTES ||
           gdb_jit_copy(&names->gdb, names->pid, address, &names->list);
}

static void read_objects(struct jit_names *names)
{
    if (gdb_jit_refresh(&names->gdb, names->pid, names->space)) {
        vector_for_each (hit, &names->known)
            copy_object(names, hit->address);
    }
    vector_for_each (hit, &names->fresh)
        copy_object(names, hit->address);
    names->gdb.objects_seen = 0;
}

void jit_names_note_file(struct jit_names *names, const char *path)
{
    if (!jitdump_is_named(path) || strcmp(path, buffer_string(&names->jitdump_path)) == 0)
        return;
    buffer_clear(&names->jitdump_path);
    buffer_put_string(&names->jitdump_path, path);
    names->jitdump_offset = 0;
}

static void follow_epoch(struct jit_names *names, const struct epoch *epoch)
{
    if (names->epoch == epoch->number)
        return;
    names->epoch = epoch->number;
    names->known.count = 0;
    map_clear(&names->declared_objects);
}

void jit_names_note(struct jit_names *names, uint64_t address, uint32_t mapping_id,
                    struct epoch *epoch)
{
    names->is_in_use = true;
    batch_check(epoch->batch,
                vector_append(&names->fresh, (struct jit_hit){address, mapping_id, 0}));
    if (!copy_object(names, address) && names->gdb.objects_seen < MOST_OBJECTS_SEEN &&
        gdb_jit_refresh(&names->gdb, names->pid, names->space))
        copy_object(names, address);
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

static void retire_renamed(struct jit_names *names, struct epoch *epoch)
{
    if (names->symbols_seen == names->list.symbols.count)
        return;
    lay_over(&names->list, names->symbols_seen, names->known.items, names->known.count);
    names->symbols_seen = names->list.symbols.count;
    vector_for_each (hit, &names->known) {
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

static void declare(struct jit_names *names, const struct jit_hit *hit, struct batch *batch)
{
    const struct symbol *symbol = &names->list.symbols.items[hit->symbol - 1];
    uint64_t key = (uint64_t)hit->symbol << 32 | hit->mapping_id;
    /* An object is too large to be repeated for each new frame in it. */
    if (symbol->detail == SYMBOL_OBJECT &&
        (map_find(&names->declared_objects, key) ||
         !batch_check(batch, map_put(&names->declared_objects, key, 0))))
        return;
    symbol_list_declare(&names->list, symbol, hit->mapping_id, batch);
}

void jit_names_update(struct jit_names *names, struct epoch *epoch)
{
    if (!names->is_in_use)
        return;
    names->is_in_use = false;
    follow_epoch(names, epoch);
    if (symbol_list_size(&names->list) > MOST_HELD_BYTES)
        forget_symbols(names);
    read_perf_map(names);
    read_jitdump(names);
    read_objects(names);
    retire_renamed(names, epoch);
    if (!names->fresh.count)
        return;

    vector_sort(&names->fresh, compare_hits);
    lay_over(&names->list, 0, names->fresh.items, names->fresh.count);
    /* In the file's order, since a reader too lets the later one win. */
    vector_sort(&names->fresh, compare_symbols);
    vector_for_each (hit, &names->fresh) {
        if (hit->symbol && (hit == names->fresh.items || compare_symbols(hit - 1, hit) != 0))
            declare(names, hit, epoch->batch);
        batch_check(epoch->batch, vector_append(&names->known, *hit));
    }
    names->fresh.count = 0;
    vector_sort(&names->known, compare_hits);
}
