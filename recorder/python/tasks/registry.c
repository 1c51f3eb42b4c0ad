#include "recorder/python/tasks/registry.h"

#include "recorder/python/dicts.h"
#include "recorder/python/tasks/readers.h"

#define MAX_SET_SLOTS (1U << 22)
#define MAX_LISTED (1U << 20)
#define MAX_THREADS 4096
#define SEARCHED_BYTES 4096
#define COMPARED_TOGETHER 64U

enum {
    SET_MASK = 2, /* Fields of a set. */
    SET_TABLE = 3,
    TASK_NODE = 32, /* Bytes from a task's waiter to its links. */
};

void registry_deinit(struct registry *registry)
{
    vector_deinit(&registry->table);
    vector_deinit(&registry->fresh);
}

static void search_modules(struct registry *registry, const struct reader *reader)
{
    struct dict modules;
    if (!dict_open(reader, registry->modules, &modules))
        return;
    if (modules.keys != registry->modules_keys || modules.entry_count < registry->modules_searched)
        registry->modules_searched = 0;
    registry->modules_keys = modules.keys;
    struct dict_entry entry;
    for (uint64_t *at = &registry->modules_searched;
         *at < modules.entry_count && dict_entry_at(reader, &modules, *at, &entry); ++*at) {
        if (string_equals(reader, entry.key, "asyncio.tasks"))
            registry->asyncio_tasks = entry.value;
        registry->needs_heap |=
            string_equals(reader, entry.key, "gevent") || string_equals(reader, entry.key, "trio");
    }
}

/* While it is imported the module has another set, which it replaces just before this name. */
static void adopt_asyncio(struct registry *registry, struct libraries *libraries,
                          const struct reader *reader)
{
    uint64_t module = registry->asyncio_tasks;
    if (!module_attribute(reader, module, "_c_register_task"))
        return;
    uint64_t task_type = module_attribute(reader, module, "_CTask");
    const char *name = layout_minor(reader->layout) >= 12 ? "_scheduled_tasks" : "_all_tasks";
    if (!task_type || !readers_learn_asyncio(libraries, reader, task_type))
        return;
    registry->set = instance_attribute(reader, module_attribute(reader, module, name), "data");
    if (!type_has_name(reader, object_type(reader, registry->set), "set"))
        registry->set = 0;
}

bool registry_watch_modules(struct registry *registry, struct libraries *libraries,
                            const struct reader *reader, const struct thread_states *states)
{
    const struct python_layout *layout = reader->layout;
    uint64_t used = target_follow(&reader->target, registry->modules, layout->dict_used);
    if (!used || used != registry->modules_used) {
        AUTO_FREE struct page_cache *cache = page_cache_create();
        struct reader cached = *reader;
        cached.target.cache = cache;
        registry->interpreter = thread_states_main_interpreter(states, &cached);
        registry->modules =
            target_follow(&cached.target, registry->interpreter, layout->interpreter_modules);
        registry->modules_used = used;
        search_modules(registry, &cached);
        /* Not through the cache, whose pages may be from before the set was replaced. */
        if (registry->asyncio_tasks && !registry->set)
            adopt_asyncio(registry, libraries, reader);
    }
    return registry->set || registry->needs_heap;
}

/* A weak reference has its object's hash, which is the address rotated by four bits. */
static void append_task(address_vector *tasks, struct set_entry entry)
{
    if (entry.key && entry.hash != UINT64_MAX)
        (void)!vector_append(tasks, entry.hash << 4 | entry.hash >> 60);
}

void registry_compare_set(struct registry *registry, const struct reader *reader,
                          address_vector *entered, address_vector *left)
{
    struct target direct = {.process = reader->target.process};
    uint64_t mask = target_follow(&reader->target, registry->set, object_field(reader, SET_MASK));
    uint64_t table = target_follow(&reader->target, registry->set, object_field(reader, SET_TABLE));
    size_t count = MAX_OF(mask + 1, registry->table.count);
    if (mask >= MAX_SET_SLOTS || !vector_resize(&registry->fresh, count) ||
        !vector_resize(&registry->table, count) ||
        !target_read(&direct, table, registry->fresh.items,
                     (mask + 1) * sizeof(struct set_entry)) ||
        target_follow(&direct, registry->set, object_field(reader, SET_TABLE)) != table)
        return;
    struct set_entry *old = registry->table.items;
    struct set_entry *fresh = registry->fresh.items;
    memset(fresh + mask + 1, 0, (count - mask - 1) * sizeof(*fresh));
    for (size_t first = 0; first < count; first += COMPARED_TOGETHER) {
        size_t end = MIN_OF(count, first + COMPARED_TOGETHER);
        if (memcmp(old + first, fresh + first, (end - first) * sizeof(*old)) == 0)
            continue;
        for (size_t i = first; i < end; i++) {
            if (old[i].key == fresh[i].key && old[i].hash == fresh[i].hash)
                continue;
            append_task(left, old[i]);
            append_task(entered, fresh[i]);
            old[i] = fresh[i];
        }
    }
    registry->table.count = registry->fresh.count = mask + 1;
}

/* Its place moves between patch releases, but it is the first list in a thread state. */
static int find_list(struct reading *reading, uint64_t thread, int node_offset)
{
    const struct target *target = &reading->reader.target;
    for (int offset = reading->reader.layout->thread_chunk; offset < SEARCHED_BYTES; offset += 8) {
        uint64_t head = thread + (uint64_t)offset;
        if (!heap_is_ring(target, head))
            continue;
        /* An empty list proves nothing, and may be the right one. */
        uint64_t task = target_follow(target, head, 0) - (uint64_t)node_offset;
        return reading_kind(reading, task).kind == KIND_TASK ? offset : 0;
    }
    return 0;
}

void registry_walk_lists(struct registry *registry, struct reading *reading,
                         registry_is_known *is_known, void *context, address_vector *found)
{
    const struct python_layout *layout = reading->reader.layout;
    const struct target *target = &reading->reader.target;
    int node_offset = reading->libraries->asyncio.waiter + TASK_NODE;
    bool walks_all = registry->was_broken;
    registry->was_broken = false;
    uint64_t thread = target_follow(target, registry->interpreter, layout->interpreter_threads);
    for (int count = 0; thread && count < MAX_THREADS; count++) {
        if (!registry->list_offset)
            registry->list_offset = find_list(reading, thread, node_offset);
        uint64_t head = thread + (uint64_t)registry->list_offset;
        for (uint64_t later = head; registry->list_offset && found->count < MAX_LISTED;) {
            uint64_t node = target_follow(target, later, 8);
            uint64_t task = node - (uint64_t)node_offset;
            bool is_linked = target_follow(target, node, 0) == later;
            registry->was_broken |= !is_linked;
            if (node == head || !is_linked || (!walks_all && is_known(context, task)) ||
                !vector_append(found, task))
                break;
            later = node;
        }
        thread = target_follow(target, thread, layout->thread_next);
    }
}
