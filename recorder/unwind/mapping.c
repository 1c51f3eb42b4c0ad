#include "recorder/unwind/mapping.h"

#include "formats/base/hash.h"
#include "formats/base/search.h"
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"

#define MOST_CODE_PAGES 128U

struct code_page {
    uint64_t generation;
    uint8_t bytes[ARCH_PAGE_SIZE];
};

void binary_set_deinit(struct binary_set *set)
{
    map_deinit(&set->by_key);
}

static void forget_code(struct binary *binary)
{
    map_for_each (entry, &binary->pages)
        free((void *)(uintptr_t)entry->value);
    map_deinit(&binary->pages);
}

static void binary_destroy(struct binary *binary)
{
    module_destroy(binary->module);
    buffer_deinit(&binary->path);
    buffer_deinit(&binary->head);
    free(binary);
}

static struct binary *binary_create(const struct mapping_event *event)
{
    struct binary *binary = calloc(1, sizeof(*binary));
    if (!binary)
        return NULL;
    *binary = (struct binary){.kind = event->kind, .device = event->device, .inode = event->inode};
    buffer_put(&binary->path, event->path.data, event->path.size);
    buffer_string(&binary->path);
    buffer_put(&binary->head, event->head.data, event->head.size);
    if (!binary->path.failed && !binary->head.failed)
        return binary;
    binary_destroy(binary);
    return NULL;
}

static bool holds(const struct buffer *buffer, struct bytes bytes)
{
    return buffer->size == bytes.size &&
           (!bytes.size || memcmp(buffer->data, bytes.data, bytes.size) == 0);
}

static struct binary *share_binary(struct binary_set *set, const struct mapping_event *event)
{
    if (event->kind == OS_MAPPING_ANONYMOUS)
        return binary_create(event);
    uint64_t key =
        hash_bytes(hash_mix(event->device, event->inode), event->path.data, event->path.size);
    key = hash_bytes(key, event->head.data, event->head.size);
    struct binary *known = map_find_pointer(&set->by_key, key);
    if (known && known->kind == event->kind && known->device == event->device &&
        known->inode == event->inode && holds(&known->path, event->path) &&
        holds(&known->head, event->head))
        return known;

    /* One that cannot be listed merely goes unshared. */
    struct binary *binary = binary_create(event);
    if (binary && !known && map_put(&set->by_key, key, (uintptr_t)binary))
        binary->key = key;
    return binary;
}

struct mapping *mapping_create(struct binary_set *set, const struct mapping_event *event,
                               os_pid pid, uint64_t time_ns)
{
    AUTO_FREE struct mapping *mapping = malloc(sizeof(*mapping));
    struct binary *binary = mapping ? share_binary(set, event) : NULL;
    if (!binary)
        return NULL;
    binary->references++;
    binary->users++;
    *mapping = (struct mapping){
        .start = event->start,
        .end = event->end,
        .binary = binary,
        .is_executable = event->is_executable,
        .pid = pid,
        .process = event->process,
        .file_offset = event->file_offset,
        .base = event->base,
        .mapped_ns = time_ns,
        .references = 1,
    };
    return TAKE(mapping);
}

void mapping_end(struct mapping *mapping, struct binary_set *set, uint64_t time_ns)
{
    struct binary *binary = mapping->binary;
    mapping->unmapped_ns = time_ns;
    if (--binary->users == 0) {
        if (map_find_pointer(&set->by_key, binary->key) == binary)
            map_remove(&set->by_key, binary->key);
        rule_cache_deinit(&binary->rules);
        forget_code(binary);
        if (binary->module)
            module_forget_tables(binary->module);
    }
    mapping_release(mapping);
}

struct mapping *mapping_retain(struct mapping *mapping)
{
    mapping->references++;
    return mapping;
}

void mapping_release(struct mapping *mapping)
{
    if (--mapping->references)
        return;
    if (--mapping->binary->references == 0)
        binary_destroy(mapping->binary);
    free(mapping);
}

bool mapping_prepare(struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    if (!mapping->is_prepared && binary->kind != OS_MAPPING_ANONYMOUS) {
        /* A file that was out of reach through one process may be reached through the next. */
        if (!binary->module ||
            (!module_was_reached(binary->module) && binary->opened_for != mapping->process)) {
            struct module *module = module_create(mapping);
            if (!module)
                return false;
            module_destroy(binary->module);
            rule_cache_deinit(&binary->rules);
            binary->module = module;
            binary->opened_for = mapping->process;
        }
        if (module_is_generated(binary->module, binary)) {
            module_destroy(TAKE(binary->module));
            binary->kind = OS_MAPPING_ANONYMOUS;
        } else {
            mapping->bias = module_bias(binary->module, mapping);
        }
    }
    mapping->is_prepared = true;
    return true;
}

static bool read_page(struct mapping *mapping, uint64_t address, uint8_t *into)
{
    struct module *module = mapping->binary->module;
    return module ? module_read_page(module, mapping, address, into)
                  : target_read_memory(mapping->pid, address, into, ARCH_PAGE_SIZE);
}

static const uint8_t *code_page(struct mapping *mapping, uint64_t address)
{
    struct binary *binary = mapping->binary;
    uint64_t number = (address - mapping->bias) / ARCH_PAGE_SIZE;
    struct code_page *known = map_find_pointer(&binary->pages, number);
    if (known && known->generation == binary->code_generation)
        return known->bytes;

    AUTO_FREE struct code_page *page = calloc(1, sizeof(*page));
    bool was_read = page && read_page(mapping, address, page->bytes);
    if (known) {
        /* Samples are unwound late, so the code may be gone. Then the old copy has to serve. */
        if (was_read)
            *known = *page;
        known->generation = binary->code_generation;
        return known->bytes;
    }
    if (!was_read)
        return NULL;
    if (binary->pages.count >= MOST_CODE_PAGES)
        forget_code(binary);
    page->generation = binary->code_generation;
    return map_put(&binary->pages, number, (uintptr_t)page) ? TAKE(page)->bytes : NULL;
}

size_t mapping_read_code(struct mapping *mapping, uint64_t address, void *into, size_t size)
{
    size_t done = 0;
    while (done < size && mapping_contains(mapping, address + done)) {
        size_t within = (address + done) % ARCH_PAGE_SIZE;
        const uint8_t *page = code_page(mapping, address + done - within);
        if (!page)
            break;
        size_t part = MIN_OF(size - done, ARCH_PAGE_SIZE - within);
        memcpy((uint8_t *)into + done, page + within, part);
        done += part;
    }
    return done;
}

void address_space_deinit(struct address_space *space)
{
    vector_deinit(&space->mappings);
}

/* How many mappings start at or below the address. */
static size_t count_up_to(const struct address_space *space, uint64_t address)
{
    return COUNT_LEADING(space->mappings.count, i, space->mappings.items[i]->start <= address);
}

bool address_space_add(struct address_space *space, struct mapping *mapping)
{
    size_t at = count_up_to(space, mapping->start);
    if (!vector_append(&space->mappings, mapping))
        return false;
    struct mapping **items = space->mappings.items;
    memmove(items + at + 1, items + at, (space->mappings.count - 1 - at) * sizeof(void *));
    items[at] = mapping;
    return true;
}

struct mapping *address_space_remove(struct address_space *space, uint64_t start)
{
    struct mapping **items = space->mappings.items;
    size_t after = count_up_to(space, start);
    if (!after || items[after - 1]->start != start)
        return NULL;
    struct mapping *mapping = items[after - 1];
    memmove(items + after - 1, items + after, (space->mappings.count-- - after) * sizeof(void *));
    return mapping;
}

struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t after = count_up_to(space, address);
    struct mapping *mapping = after ? space->mappings.items[after - 1] : NULL;
    return mapping && address < mapping->end ? mapping : NULL;
}
