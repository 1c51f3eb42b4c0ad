/* Dicts, and the attributes of modules and instances. What objects.h says holds here too. */
#pragma once

#include "recorder/python/objects.h"

/* An open dict. */
struct dict {
    uint64_t keys;
    uint64_t slot_count;
    uint64_t index_size;
    uint64_t entries;
    uint64_t entry_count; /* With those that were deleted. */
    bool has_hashes;
    uint64_t values; /* The array of values, where the keys are shared; else 0. */
};

struct dict_entry {
    uint64_t hash; /* 0 where the dict has only strings for keys. */
    uint64_t key;
    uint64_t value; /* 0 if it was deleted. */
};

MUST_USE bool dict_open(const struct reader *reader, uint64_t address, struct dict *dict_ret);

/* Of an object whose type the caller knows to be dict, or a subclass of it. */
MUST_USE bool dict_open_known(const struct reader *reader, uint64_t address, struct dict *dict_ret);

/* `index` is below entry_count. */
MUST_USE bool dict_entry_at(const struct reader *reader, const struct dict *dict, uint64_t index,
                            struct dict_entry *entry_ret);

/* The value whose key is a string, among the entries from `first` on; or 0. */
uint64_t dict_find_string(const struct reader *reader, const struct dict *dict, uint64_t first,
                          const char *key);

/* Looks up a key that is an int from 0 to 2^61 - 2, and so its own hash. The value may be 0. */
MUST_USE bool dict_find_number(const struct reader *reader, const struct dict *dict, uint64_t key,
                               uint64_t *value_ret);

/* The entry of an interpreter's sys.modules, or 0. */
uint64_t module_find(const struct reader *reader, uint64_t interpreter, const char *name);

uint64_t module_attribute(const struct reader *reader, uint64_t module, const char *name);
uint64_t instance_attribute(const struct reader *reader, uint64_t instance, const char *name);
