#include "recorder/python/dicts.h"

#define MAX_DICT_SLOTS (1U << 20)
#define MAX_PROBES 256
#define TYPE_FLAG_INLINE_VALUES (1U << 2)
#define TYPE_FLAG_MANAGED_DICT (1U << 4)

static bool open_keys(const struct reader *reader, uint64_t keys, uint64_t values,
                      struct dict *dict_ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[64];
    if (!target_read(&reader->target, keys, header, (size_t)layout->keys_indices))
        return false;
    uint64_t slots = layout->keys_kind ? UINT64_C(1) << (header[layout->keys_size] & 63)
                                       : field_u64(header, layout->keys_size);
    uint64_t index_size = 1 + (slots > 0xff) + 2 * (slots > 0xffff);
    *dict_ret = (struct dict){
        .keys = keys,
        .slot_count = slots,
        .index_size = index_size,
        .entries = keys + (uint64_t)layout->keys_indices + slots * index_size,
        .entry_count = field_u64(header, layout->keys_count),
        .has_hashes = !layout->keys_kind || !header[layout->keys_kind],
        .values = values ? values + (uint64_t)layout->values_items : 0,
    };
    return slots && slots <= MAX_DICT_SLOTS && dict_ret->entry_count <= slots;
}

bool dict_open(const struct reader *reader, uint64_t address, struct dict *dict_ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[128];
    return target_read(&reader->target, address, header, (size_t)layout->dict_values + 8) &&
           type_is(reader, field_u64(header, layout->object_type), OBJECT_DICT) &&
           open_keys(reader, field_u64(header, layout->dict_keys),
                     field_u64(header, layout->dict_values), dict_ret);
}

bool dict_open_known(const struct reader *reader, uint64_t address, struct dict *dict_ret)
{
    return open_keys(reader, target_follow(&reader->target, address, reader->layout->dict_keys),
                     target_follow(&reader->target, address, reader->layout->dict_values),
                     dict_ret);
}

bool dict_entry_at(const struct reader *reader, const struct dict *dict, uint64_t index,
                   struct dict_entry *entry_ret)
{
    uint64_t words[3] = {0};
    size_t count = dict->has_hashes ? 3 : 2;
    if (!target_read(&reader->target, dict->entries + index * count * 8, words + 3 - count,
                     count * 8))
        return false;
    *entry_ret = (struct dict_entry){words[0], words[1], words[2]};
    return !dict->values ||
           target_word(&reader->target, dict->values + index * 8, &entry_ret->value);
}

uint64_t dict_find_string(const struct reader *reader, const struct dict *dict, uint64_t first,
                          const char *key)
{
    struct dict_entry entry;
    for (uint64_t i = first; i < dict->entry_count && dict_entry_at(reader, dict, i, &entry); i++)
        if (entry.value && string_equals(reader, entry.key, key))
            return entry.value;
    return 0;
}

/* Negative for a slot that is empty (-1) or was vacated. */
static bool read_slot(const struct reader *reader, const struct dict *dict, uint64_t slot,
                      int64_t *index_ret)
{
    uint32_t raw = 0;
    uint64_t indices = dict->keys + (uint64_t)reader->layout->keys_indices;
    if (!target_read(&reader->target, indices + slot * dict->index_size, &raw, dict->index_size))
        return false;
    int64_t sign = INT64_C(1) << (dict->index_size * 8 - 1);
    *index_ret = (raw ^ sign) - sign;
    return true;
}

bool dict_find_number(const struct reader *reader, const struct dict *dict, uint64_t key,
                      uint64_t *value_ret)
{
    *value_ret = 0;
    if (!dict->has_hashes || !dict->entry_count)
        return true;
    uint64_t slot = key;
    uint64_t perturbation = key;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        int64_t index;
        struct dict_entry entry = {0};
        slot &= dict->slot_count - 1;
        if (!read_slot(reader, dict, slot, &index) ||
            (index >= 0 && !dict_entry_at(reader, dict, (uint64_t)index, &entry)))
            return false;
        if (index == -1 || (entry.value && entry.hash == key)) {
            *value_ret = entry.value;
            return true;
        }
        perturbation >>= 5;
        slot = slot * 5 + perturbation + 1;
    }
    return false;
}

static uint64_t find_in(const struct reader *reader, uint64_t address, const char *key)
{
    struct dict dict;
    return dict_open(reader, address, &dict) ? dict_find_string(reader, &dict, 0, key) : 0;
}

uint64_t module_find(const struct reader *reader, uint64_t interpreter, const char *name)
{
    return find_in(reader,
                   target_follow(&reader->target, interpreter, reader->layout->interpreter_modules),
                   name);
}

uint64_t module_attribute(const struct reader *reader, uint64_t module, const char *name)
{
    if (!object_is(reader, module, OBJECT_MODULE))
        return 0;
    return find_in(reader, target_follow(&reader->target, module, reader->layout->object_size),
                   name);
}

/* The values that an instance has in place of a dict, whose keys are in its class; or 0. */
static uint64_t bare_values(const struct reader *reader, uint64_t instance, uint64_t type,
                            uint64_t managed)
{
    const struct target *target = &reader->target;
    const struct python_layout *layout = reader->layout;
    if (layout->attributes == ATTRIBUTES_POINTERS)
        return target_follow(target, instance, layout->managed_dict - 8);
    if (layout->attributes == ATTRIBUTES_TAGGED)
        return managed & 1 ? managed + 1 : 0;
    if (managed || !(target_follow(target, type, layout->type_flags) & TYPE_FLAG_INLINE_VALUES))
        return 0;
    return instance + target_follow(target, type, layout->type_basic_size);
}

uint64_t instance_attribute(const struct reader *reader, uint64_t instance, const char *name)
{
    const struct target *target = &reader->target;
    const struct python_layout *layout = reader->layout;
    uint64_t type = target_follow(target, instance, layout->object_type);
    if (layout->attributes == ATTRIBUTES_DICT ||
        !(target_follow(target, type, layout->type_flags) & TYPE_FLAG_MANAGED_DICT)) {
        int offset = (int)target_follow(target, type, layout->type_dict_offset);
        return offset > 0 ? find_in(reader, target_follow(target, instance, offset), name) : 0;
    }
    uint64_t managed = target_follow(target, instance, layout->managed_dict);
    uint64_t values = bare_values(reader, instance, type, managed);
    if (!values)
        return find_in(reader, managed, name);
    struct dict dict;
    if (!open_keys(reader, target_follow(target, type, layout->type_shared_keys), values, &dict))
        return 0;
    return dict_find_string(reader, &dict, 0, name);
}
