#include "recorder/writer/heap_log.h"

#include "formats/base/duration.h"
#include "schema/raw.pb-c.h"

struct allocation {
    struct heap_sample sample;
    struct heap_origin origin;
    uint32_t allocator;
    uint64_t made_ns;
};

static struct allocation *allocation_in(const struct map_entry *entry)
{
    return (struct allocation *)(uintptr_t)entry->value;
}

void heap_log_deinit(struct heap_log *log)
{
    map_for_each (entry, &log->living)
        free(allocation_in(entry));
    map_deinit(&log->living);
}

static void put(struct heap_log *log, Raw__HeapChange change, uint64_t time_ns, struct epoch *epoch)
{
    log->latest_ns = MAX_OF(log->latest_ns, time_ns);
    change.time_us = epoch_file_time(epoch, log->latest_ns) / NS_PER_US;
    batch_declare(epoch->batch, DECLARE_HEAP_CHANGE, &change.base);
}

static void introduce(struct heap_log *log, const struct allocation *allocation,
                      Raw__HeapChange__Kind kind, uint64_t time_ns, struct epoch *epoch)
{
    Raw__HeapChange change = RAW__HEAP_CHANGE__INIT;
    change.kind = kind;
    change.id = allocation->sample.id;
    change.process_id = allocation->origin.process;
    change.thread_id = allocation->origin.thread;
    change.stack_id = allocation->origin.stack;
    change.tag_set_id = allocation->origin.tag_set;
    change.size = allocation->sample.size;
    change.weight = allocation->sample.weight;
    change.allocator = (Raw__HeapChange__Allocator)allocation->allocator;
    change.age_us = (time_ns - MIN_OF(time_ns, allocation->made_ns)) / NS_PER_US;
    put(log, change, time_ns, epoch);
}

static void add(struct heap_log *log, struct allocation allocation, Raw__HeapChange__Kind kind,
                uint64_t time_ns, struct epoch *epoch)
{
    struct allocation *kept = malloc(sizeof(*kept));
    if (!batch_check(epoch->batch,
                     kept && map_put(&log->living, allocation.sample.id, (uintptr_t)kept))) {
        free(kept);
        return;
    }
    *kept = allocation;
    introduce(log, kept, kind, time_ns, epoch);
}

void heap_log_allocate(struct heap_log *log, struct heap_origin origin,
                       const struct allocation_event *event, uint64_t time_ns, struct epoch *epoch)
{
    add(log, (struct allocation){event->sample, origin, event->allocator, time_ns},
        RAW__HEAP_CHANGE__KIND__ALLOCATED, time_ns, epoch);
    epoch->batch->is_urgent |= event->is_growth;
}

void heap_log_free(struct heap_log *log, const struct free_event *event, uint64_t time_ns,
                   struct epoch *epoch)
{
    AUTO_FREE struct allocation *whole = map_find_pointer(&log->living, event->id);
    if (!whole)
        return;
    map_remove(&log->living, event->id);
    Raw__HeapChange change = RAW__HEAP_CHANGE__INIT;
    change.id = event->id;
    put(log, change, time_ns, epoch);
    for (size_t i = 0; i < ARRAY_COUNT(event->rest); i++) {
        whole->sample = event->rest[i];
        if (whole->sample.id)
            add(log, *whole, RAW__HEAP_CHANGE__KIND__KEPT, time_ns, epoch);
    }
}

void heap_log_end_process(struct heap_log *log, uint64_t process, uint64_t time_ns,
                          struct epoch *epoch)
{
    AUTO_VECTOR VECTOR(uint64_t) leaked = {0};
    map_for_each (entry, &log->living) {
        if (allocation_in(entry)->origin.process == process)
            batch_check(epoch->batch, vector_append(&leaked, entry->key));
    }
    vector_for_each (id, &leaked) {
        free(map_find_pointer(&log->living, *id));
        map_remove(&log->living, *id);
    }
    Raw__HeapChange change = RAW__HEAP_CHANGE__INIT;
    change.kind = RAW__HEAP_CHANGE__KIND__ENDED;
    change.process_id = process;
    put(log, change, time_ns, epoch);
}

void heap_log_carry(struct heap_log *log, uint64_t id, const struct map *threads,
                    struct epoch *epoch, const struct epoch *earlier)
{
    struct allocation *allocation = map_find_pointer(&log->living, id);
    struct heap_origin *origin = &allocation->origin;
    origin->thread = map_find(threads, origin->thread_key) ? origin->thread : 0;
    origin->stack = epoch_carry_stack(epoch, earlier, origin->stack);
    origin->tag_set = epoch_carry_tag_set(epoch, earlier, origin->tag_set);
    introduce(log, allocation, RAW__HEAP_CHANGE__KIND__KEPT,
              MAX_OF(log->latest_ns, epoch->file_start_ns), epoch);
}
