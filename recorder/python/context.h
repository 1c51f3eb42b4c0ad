/* Context variables, whose values a context keeps in a hash array mapped trie. */
#pragma once

#include "recorder/python/objects.h"

/* The hash under which tries keep the variable. False if it is no ContextVar. */
MUST_USE bool context_variable_hash(const struct reader *reader, uint64_t variable,
                                    uint32_t *hash_ret);

/* The value is 0 if the variable is not set. False if the context cannot be read. */
MUST_USE bool context_find(const struct reader *reader, uint64_t context, uint64_t variable,
                           uint32_t hash, uint64_t *value_ret);
