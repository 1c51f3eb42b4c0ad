#include "recorder/space/code_map.h"

#include "formats/base/hash.h"
#include "recorder/event.h"

#define FILTER_GRAIN_BITS 16
#define FILTER_BITS ((uint64_t)CODE_FILTER_WORDS * 64)
#define BLOCK_WORDS 8U
#define LARGEST_VDSO (256U << 10)

/* A mapping that is new, with the memory at its base. */
struct arrival {
    size_t index;
    struct buffer head;
};

struct refresh {
    struct os_process *process;
    uint64_t process_id;
    struct buffer *events;
    uint64_t now_ns;
    struct code_map next;
    VECTOR(struct arrival) arrivals;
};

void code_map_deinit(struct code_map *map)
{
    vector_for_each (range, &map->ranges)
        free(range->mapping.path);
    vector_deinit(&map->ranges);
    *map = (struct code_map){0};
}

static void mappings_deinit(struct os_mappings *mappings)
{
    vector_for_each (mapping, &mappings->list)
        free(mapping->path);
    vector_deinit(&mappings->list);
}

struct code_range *code_map_find(const struct code_map *map, uint64_t address)
{
    for (size_t low = 0, high = map->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct code_range *range = &map->ranges.items[middle];
        if (address < range->mapping.start)
            high = middle;
        else if (address >= range->mapping.end)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}

static bool is_same(const struct os_mapping *a, const struct os_mapping *b)
{
    return a->start == b->start && a->end == b->end && a->file_offset == b->file_offset &&
           a->base == b->base && a->inode == b->inode && a->device == b->device &&
           a->kind == b->kind;
}

/* False if the file has been unmapped again. */
static bool read_head(struct os_process *process, const struct os_mapping *mapping,
                      struct buffer *head)
{
    if (!mapping->base)
        return true;
    size_t size = mapping->kind == OS_MAPPING_VDSO
                      ? MIN_OF(mapping->end - mapping->start, LARGEST_VDSO)
                      : ARCH_PAGE_SIZE;
    uint8_t *room = buffer_room(head, size);
    head->size = room && os_process_read(process, mapping->base, room, size) ? size : 0;
    return head->size != 0;
}

/* Takes over the mapping's path. */
static void carry_or_add(struct refresh *refresh, struct code_map *map, struct os_mapping *mapping)
{
    struct code_range *old = code_map_find(map, mapping->start);
    bool is_kept = old && !old->is_replaced && is_same(&old->mapping, mapping);
    struct code_range range = is_kept ? *old : (struct code_range){.seen_ns = refresh->now_ns};
    range.mapping = *mapping;
    struct arrival arrival = {.index = refresh->next.ranges.count};
    if (!vector_reserve(&refresh->next.ranges, arrival.index + 1) ||
        (!is_kept && (!read_head(refresh->process, mapping, &arrival.head) ||
                      !vector_append(&refresh->arrivals, arrival)))) {
        buffer_deinit(&arrival.head);
        return;
    }
    if (is_kept)
        free(TAKE(old->mapping.path));
    else
        range.witness = os_mapping_witness(mapping, arrival.head.data, arrival.head.size);
    mapping->path = NULL;
    refresh->next.ranges.items[refresh->next.ranges.count++] = range;
}

static bool has_same_head(struct os_process *process, const struct code_range *range)
{
    AUTO_BUFFER struct buffer head = {0};
    return read_head(process, &range->mapping, &head) &&
           os_mapping_witness(&range->mapping, head.data, head.size).hash == range->witness.hash;
}

/*
 * One library may have replaced another between reading its path and reading its head. Where
 * libraries come and go, the first may even be back by now, so the head is read again too.
 */
static void confirm_arrivals(struct refresh *refresh)
{
    CLEANUP(mappings_deinit) struct os_mappings again = {.only_confirms = true};
    bool is_read = os_process_read_mappings(refresh->process, &again);
    bool swaps = refresh->next.has_unloaded;
    /* A process that has just ended keeps the names of its last samples. */
    if (!is_read && !swaps)
        return;
    size_t at = 0;
    vector_for_each (arrival, &refresh->arrivals) {
        struct code_range *range = &refresh->next.ranges.items[arrival->index];
        if (!swaps && !range->witness.size)
            continue;
        while (at < again.list.count && again.list.items[at].start < range->mapping.start)
            at++;
        range->is_replaced = !is_read || at == again.list.count ||
                             !is_same(&again.list.items[at], &range->mapping) ||
                             (swaps && !has_same_head(refresh->process, range));
    }
    refresh->next.is_doubtful = swaps && again.list.count != refresh->next.ranges.count;
}

static void announce(struct refresh *refresh, const struct os_mapping *mapping,
                     const struct buffer *head)
{
    event_put(refresh->events, &(struct event){
                                   .type = EVENT_MAPPING,
                                   .time_ns = refresh->now_ns,
                                   .mapping =
                                       {
                                           .process = refresh->process_id,
                                           .kind = mapping->kind,
                                           .start = mapping->start,
                                           .end = mapping->end,
                                           .file_offset = mapping->file_offset,
                                           .base = mapping->base,
                                           .device = mapping->device,
                                           .inode = mapping->inode,
                                           .is_executable = mapping->is_executable,
                                           .path = bytes_of_string(mapping->path),
                                           .head = {head->data, head->size},
                                       },
                               });
}

static void build_filter(struct code_map *map)
{
    memset(map->filter, 0, sizeof(map->filter));
    vector_for_each (range, &map->ranges) {
        uint64_t first = range->mapping.start >> FILTER_GRAIN_BITS;
        uint64_t last = MIN_OF(range->mapping.end >> FILTER_GRAIN_BITS, first + FILTER_BITS);
        for (uint64_t grain = first; range->witness.size && grain <= last; grain++)
            map->filter[grain / 64 % CODE_FILTER_WORDS] |= UINT64_C(1) << grain % 64;
    }
}

void code_map_trust(struct code_map *map, uint64_t base)
{
    vector_for_each (range, &map->ranges) {
        if (range->mapping.base == base)
            range->witness.size = 0;
    }
    build_filter(map);
}

/* Drops the arrivals that were not confirmed. */
static void settle(struct code_map *map)
{
    size_t kept = 0;
    vector_for_each (range, &map->ranges) {
        if (range->is_replaced) {
            free(range->mapping.path);
            map->is_doubtful = true;
            continue;
        }
        map->ranges.items[kept++] = *range;
    }
    map->ranges.count = kept;
    build_filter(map);
}

void code_map_refresh(struct code_map *map, struct os_process *process, uint64_t process_id,
                      struct buffer *events)
{
    CLEANUP(mappings_deinit) struct os_mappings mappings = {0};
    map->is_doubtful = !os_process_read_mappings(process, &mappings);
    if (map->is_doubtful)
        return;
    struct refresh refresh = {
        .process = process, .process_id = process_id, .events = events, .now_ns = os_now_ns()};
    refresh.next.refreshed_ns = refresh.now_ns;
    refresh.next.checks = map->checks;
    refresh.next.has_unloaded = map->has_unloaded;
    vector_for_each (mapping, &mappings.list)
        carry_or_add(&refresh, map, mapping);

    /* Those that were carried over have lost their paths. */
    vector_for_each (old, &map->ranges) {
        if (!old->mapping.path)
            continue;
        refresh.next.has_unloaded |= old->witness.size != 0;
        event_put(events, &(struct event){.type = EVENT_UNMAPPING,
                                          .time_ns = refresh.now_ns,
                                          .unmapping = {process_id, old->mapping.start}});
    }
    if (refresh.arrivals.count)
        confirm_arrivals(&refresh);
    vector_for_each (arrival, &refresh.arrivals) {
        const struct code_range *range = &refresh.next.ranges.items[arrival->index];
        if (!range->is_replaced)
            announce(&refresh, &range->mapping, &arrival->head);
        buffer_deinit(&arrival->head);
    }
    vector_deinit(&refresh.arrivals);
    settle(&refresh.next);
    code_map_deinit(map);
    *map = refresh.next;
}

bool witness_holds(const struct os_witness *witness, struct memory_view *view)
{
    const uint8_t *bytes =
        witness->size ? memory_view_get(view, witness->address, witness->size) : NULL;
    return !witness->size || (bytes && hash_bytes(0, bytes, witness->size) == witness->hash);
}

void code_map_begin_check(struct code_map *map, uint64_t time_ns)
{
    map->checks++;
    map->checked_ns = time_ns;
}

static uint64_t address_at(const uint8_t *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * sizeof(word), sizeof(word));
    return ARCH_PLAIN_ADDRESS(word);
}

static bool passes_filter(const struct code_map *map, uint64_t address)
{
    uint64_t grain = address >> FILTER_GRAIN_BITS;
    return map->filter[grain / 64 % CODE_FILTER_WORDS] >> grain % 64 & 1;
}

/* The thread is held meanwhile, and a branch for each word would take twice as long. */
static bool block_passes_filter(const struct code_map *map, const uint8_t *words, size_t first)
{
    bool passes = false;
#pragma GCC unroll 8
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        passes |= passes_filter(map, address_at(words, first + i));
    return passes;
}

bool code_map_check(struct code_map *map, struct memory_view *view, const void *words, size_t size)
{
    bool all_hold = true;
    size_t count = size / sizeof(uint64_t);
    for (size_t first = 0; first < count; first += BLOCK_WORDS) {
        size_t end = MIN_OF(first + BLOCK_WORDS, count);
        if (end - first == BLOCK_WORDS && !block_passes_filter(map, words, first))
            continue;
        for (size_t i = first; i < end; i++) {
            uint64_t address = address_at(words, i);
            struct code_range *range =
                passes_filter(map, address) ? code_map_find(map, address) : NULL;
            if (!range || !range->witness.size || range->checked == map->checks)
                continue;
            range->checked = map->checks;
            range->is_replaced |= !witness_holds(&range->witness, view);
            all_hold &= !range->is_replaced && range->seen_ns < map->checked_ns;
        }
    }
    return all_hold;
}
