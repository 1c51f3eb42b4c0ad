#include "formats/base/interner.h"

#include "formats/base/hash.h"

void interner_deinit(struct interner *interner)
{
    buffer_deinit(&interner->bytes);
    vector_deinit(&interner->entries);
    free(interner->slots);
    *interner = (struct interner){0};
}

/* The slot that has the bytes' id, or the free one where it belongs. */
static uint32_t *probe(const struct interner *interner, const void *data, size_t size,
                       uint32_t hash)
{
    size_t mask = interner->slot_count - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t id = interner->slots[at];
        if (id == INTERNER_NONE)
            return &interner->slots[at];
        const struct interner_entry *entry = &interner->entries.items[id];
        if (entry->hash == hash && entry->size == size &&
            (size == 0 || memcmp(interner_get(interner, id), data, size) == 0))
            return &interner->slots[at];
    }
}

static bool grow(struct interner *interner)
{
    size_t count = interner->slot_count ? interner->slot_count * 2 : 64;
    uint32_t *slots = malloc(count * sizeof(*slots));
    if (!slots)
        return false;
    memset(slots, 0xff, count * sizeof(*slots));
    for (uint32_t id = 0; id < interner->entries.count; id++) {
        size_t at = interner->entries.items[id].hash & (count - 1);
        while (slots[at] != INTERNER_NONE)
            at = (at + 1) & (count - 1);
        slots[at] = id;
    }
    free(interner->slots);
    interner->slots = slots;
    interner->slot_count = count;
    return true;
}

uint32_t interner_add(struct interner *interner, const void *data, size_t size)
{
    size_t id = interner_count(interner);
    if (size >= UINT32_MAX || id >= INTERNER_NONE ||
        (id >= interner->slot_count / 2 && !grow(interner)))
        return INTERNER_NONE;
    uint32_t hash = (uint32_t)hash_bytes(0, data, size);
    uint32_t *slot = probe(interner, data, size, hash);
    if (*slot != INTERNER_NONE)
        return *slot;

    struct interner_entry entry = {interner->bytes.size, (uint32_t)size, hash};
    buffer_put(&interner->bytes, data, size);
    buffer_put_u8(&interner->bytes, 0);
    if (interner->bytes.failed || !vector_append(&interner->entries, entry))
        return INTERNER_NONE;
    *slot = (uint32_t)id;
    return *slot;
}

uint32_t interner_add_string(struct interner *interner, const char *string)
{
    return interner_add(interner, string, strlen(string));
}

uint32_t interner_find(const struct interner *interner, const void *data, size_t size)
{
    if (interner->slot_count == 0)
        return INTERNER_NONE;
    return *probe(interner, data, size, (uint32_t)hash_bytes(0, data, size));
}
