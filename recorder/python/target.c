#include "recorder/python/target.h"

#define CACHED_PAGES 64

struct page_cache {
    uint64_t addresses[CACHED_PAGES];
    uint8_t pages[CACHED_PAGES][TARGET_PAGE_SIZE];
};

struct page_cache *page_cache_create(void)
{
    struct page_cache *cache = malloc(sizeof(*cache));
    if (cache)
        memset(cache->addresses, 0, sizeof(cache->addresses));
    return cache;
}

static const uint8_t *cached_page(const struct target *target, uint64_t page)
{
    struct page_cache *cache = target->cache;
    size_t index = page / TARGET_PAGE_SIZE % CACHED_PAGES;
    if (cache->addresses[index] != page) {
        cache->addresses[index] = 0;
        if (!os_process_read(target->process, page, cache->pages[index], TARGET_PAGE_SIZE))
            return NULL;
        cache->addresses[index] = page;
    }
    return cache->pages[index];
}

static bool read_cached(const struct target *target, uint64_t address, uint8_t *into, size_t size)
{
    while (size) {
        size_t skip = address % TARGET_PAGE_SIZE;
        size_t part = MIN_OF(size, TARGET_PAGE_SIZE - skip);
        const uint8_t *page = cached_page(target, address - skip);
        if (!page)
            return false;
        memcpy(into, page + skip, part);
        address += part;
        into += part;
        size -= part;
    }
    return true;
}

bool target_read(const struct target *target, uint64_t address, void *into, size_t size)
{
    if (address < TARGET_PAGE_SIZE || address > UINT64_MAX - size)
        return false;
    if (!size)
        return true;
    if (target->view)
        return memory_view_read(target->view, address, into, size);
    if (target->cache && size <= TARGET_PAGE_SIZE)
        return read_cached(target, address, into, size);
    return os_process_read(target->process, address, into, size);
}
