#include "recorder/python/slots.h"

void slots_deinit(struct slots *slots)
{
    map_deinit(&slots->by_key);
    vector_deinit(&slots->all);
}

bool slots_find(struct slots *slots, uint64_t key, uint64_t now, uint32_t *slot_ret)
{
    const uint64_t *slot = map_find(&slots->by_key, key);
    if (!slot)
        return false;
    slots->all.items[*slot].last_use = now;
    *slot_ret = (uint32_t)*slot;
    return true;
}

static bool vacate(struct slots *slots, uint64_t now, uint32_t *slot_ret)
{
    for (size_t tried = 0; tried < slots->all.count; tried++) {
        size_t victim = slots->next_victim++ % slots->all.count;
        if (slots->all.items[victim].last_use != now) {
            map_remove(&slots->by_key, slots->all.items[victim].key);
            *slot_ret = (uint32_t)victim;
            return true;
        }
    }
    return false;
}

bool slots_add(struct slots *slots, uint64_t key, uint64_t now, size_t limit, uint32_t *slot_ret)
{
    *slot_ret = (uint32_t)slots->all.count;
    if (slots->all.count < limit ? !vector_resize(&slots->all, slots->all.count + 1)
                                 : !vacate(slots, now, slot_ret))
        return false;
    slots->all.items[*slot_ret] = (struct slot){key, now};
    return map_put(&slots->by_key, key, *slot_ret);
}
