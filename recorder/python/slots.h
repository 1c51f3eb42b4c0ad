/* The numbered places in which the writer remembers a process's functions, or its tag sets. */
#pragma once

#include "formats/base/map.h"
#include "formats/base/vector.h"

struct slot {
    uint64_t key;
    uint64_t last_use;
};

/* A zeroed one is empty. Keys are hashes below MAP_NO_KEY. */
struct slots {
    struct map by_key;
    VECTOR(struct slot) all;
    size_t next_victim;
};

void slots_deinit(struct slots *slots);

/* `now` numbers the snapshots. A slot is not given away during one that has used it. */
MUST_USE bool slots_find(struct slots *slots, uint64_t key, uint64_t now, uint32_t *slot_ret);

/* Gives a new key a new slot, or an old one once there are `limit`. False if none can be had. */
MUST_USE bool slots_add(struct slots *slots, uint64_t key, uint64_t now, size_t limit,
                        uint32_t *slot_ret);
