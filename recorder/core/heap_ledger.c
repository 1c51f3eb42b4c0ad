#include "recorder/core/heap_ledger.h"

#include <math.h>

#include "formats/base/duration.h"

/* No true message comes near these. They keep sums within 64 bits, and rec's memory bounded. */
#define MOST_BYTES (UINT64_C(1) << 44)
#define MOST_ADDRESS (UINT64_C(1) << 63)
#define MOST_LIVE_SAMPLES (1U << 18)

/*
 * Growth is a heap above its recent peak by this fraction and this size. A lower peak counts again
 * after a while, since the file with the higher one may have been rotated away.
 */
#define GROWTH_PARTS 50
#define LEAST_GROWTH (1U << 20)
#define PEAK_MEMORY_NS (10 * NS_PER_S)

static uint64_t weight_of(uint64_t size, uint64_t interval)
{
    double chance = -expm1(-(double)size / (double)interval);
    return (uint64_t)((double)size / chance + 0.5);
}

static void count_in(struct heap_ledger *ledger, const struct heap_sample *sample)
{
    ledger->live_count++;
    ledger->live_bytes += sample->weight;
}

static void count_out(struct heap_ledger *ledger, const struct heap_sample *sample)
{
    ledger->live_count--;
    ledger->live_bytes -= sample->weight;
}

static bool has_grown(struct heap_ledger *ledger, uint64_t time_ns)
{
    uint64_t live = ledger->live_bytes;
    bool is_growth = live > ledger->urgent_above;
    if (is_growth || time_ns >= ledger->urgent_until_ns) {
        ledger->urgent_above = live + MAX_OF(live / GROWTH_PARTS, LEAST_GROWTH);
        ledger->urgent_until_ns = time_ns + PEAK_MEMORY_NS;
    }
    ledger->has_urgent_event |= is_growth;
    return is_growth;
}

static void free_block(struct heap_ledger *ledger, struct heap_account *account, uint64_t address,
                       uint64_t time_ns)
{
    AUTO_FREE struct heap_sample *sample = map_find_pointer(&account->blocks, address);
    if (!sample)
        return;
    map_remove(&account->blocks, address);
    count_out(ledger, sample);
    event_put(ledger->events,
              &(struct event){.type = EVENT_FREE, .time_ns = time_ns, .freed.id = sample->id});
}

/* Keeps the part of a mapping between these addresses, as a sample of its own. Zeroed if none. */
static struct heap_sample keep_part(struct heap_ledger *ledger, struct heap_account *account,
                                    const struct heap_sample *whole, uint64_t start, uint64_t end)
{
    if (start >= end || ledger->live_count >= MOST_LIVE_SAMPLES)
        return (struct heap_sample){0};
    uint64_t size = end - start;
    double weight = (double)size * ((double)whole->weight / (double)whole->size);
    struct heap_sample part = {++ledger->last_id, size, (uint64_t)(weight + 0.5)};
    if (!vector_append(&account->mappings, (struct heap_block){start, part}))
        return (struct heap_sample){0};
    count_in(ledger, &part);
    return part;
}

static void unmap(struct heap_ledger *ledger, struct heap_account *account, uint64_t start,
                  uint64_t size, uint64_t time_ns)
{
    uint64_t end = start + size + -size % ARCH_PAGE_SIZE;
    /* From the end, since a mapping that goes gives its place to the last. */
    for (size_t i = account->mappings.count; i-- > 0;) {
        struct heap_block whole = account->mappings.items[i];
        uint64_t whole_end = whole.address + whole.sample.size;
        if (whole_end <= start || whole.address >= end)
            continue;
        account->mappings.items[i] = account->mappings.items[--account->mappings.count];
        count_out(ledger, &whole.sample);
        struct event event = {.type = EVENT_FREE, .time_ns = time_ns, .freed.id = whole.sample.id};
        event.freed.rest[0] = keep_part(ledger, account, &whole.sample, whole.address, start);
        event.freed.rest[1] = keep_part(ledger, account, &whole.sample, end, whole_end);
        event_put(ledger->events, &event);
    }
}

static bool has_sound_range(const struct heap_message *message)
{
    return message->size && message->size <= MOST_BYTES && message->address < MOST_ADDRESS;
}

/* What was at that address must have gone, by a route that the library does not see. */
static bool add(struct heap_ledger *ledger, struct heap_account *account,
                const struct heap_message *message, struct heap_sample sample, uint64_t time_ns)
{
    if (message->allocator == HEAP_MMAP) {
        unmap(ledger, account, message->address, message->size, time_ns);
        return vector_append(&account->mappings, (struct heap_block){message->address, sample});
    }
    free_block(ledger, account, message->address, time_ns);
    struct heap_sample *kept = malloc(sizeof(*kept));
    if (!kept || !map_put(&account->blocks, message->address, (uintptr_t)kept)) {
        free(kept);
        return false;
    }
    *kept = sample;
    return true;
}

bool heap_ledger_allocate(struct heap_ledger *ledger, struct heap_account *account,
                          const struct heap_message *message, const struct snapshot_event *snapshot,
                          uint64_t time_ns)
{
    if (account->has_ended || !has_sound_range(message) || message->allocator > HEAP_MMAP ||
        !message->interval || message->interval > MOST_BYTES ||
        ledger->live_count >= MOST_LIVE_SAMPLES)
        return false;
    struct heap_sample sample = {++ledger->last_id, message->size,
                                 weight_of(message->size, message->interval)};
    if (!add(ledger, account, message, sample, time_ns))
        return false;
    count_in(ledger, &sample);
    event_put(ledger->events, &(struct event){.type = EVENT_ALLOCATION,
                                              .time_ns = time_ns,
                                              .allocation = {*snapshot, sample, message->allocator,
                                                             has_grown(ledger, time_ns)}});
    return true;
}

void heap_ledger_release(struct heap_ledger *ledger, struct heap_account *account, uint64_t process,
                         const struct heap_message *message, uint64_t time_ns)
{
    if (message->kind == HEAP_FREED)
        free_block(ledger, account, message->address, time_ns);
    else if (message->kind == HEAP_UNMAPPED && has_sound_range(message))
        unmap(ledger, account, message->address, message->size, time_ns);
    else if (message->kind == HEAP_FINISHED)
        heap_ledger_end(ledger, account, process, time_ns);
}

void heap_ledger_abandon(struct heap_ledger *ledger, struct heap_account *account)
{
    map_for_each (entry, &account->blocks) {
        AUTO_FREE struct heap_sample *sample = (void *)(uintptr_t)entry->value;
        count_out(ledger, sample);
    }
    vector_for_each (mapping, &account->mappings)
        count_out(ledger, &mapping->sample);
    map_deinit(&account->blocks);
    vector_deinit(&account->mappings);
    account->has_ended = true;
}

void heap_ledger_end(struct heap_ledger *ledger, struct heap_account *account, uint64_t process,
                     uint64_t time_ns)
{
    if (account->has_ended)
        return;
    heap_ledger_abandon(ledger, account);
    event_put(
        ledger->events,
        &(struct event){.type = EVENT_HEAP_END, .time_ns = time_ns, .heap_end.process = process});
}
