/*
 * Each page that a snapshot touches has a page-sized slot, of which one interval is filled. The
 * kernel charges by the page, and again by the cache line, so a plan asks for just those intervals.
 */
#include "recorder/space/memory_view.h"

#include "formats/base/cursor.h"
#include "formats/base/map.h"

#define LONGEST_READ (1U << 20)
#define MOST_PAGES 16384U
#define CACHE_LINE 64U

/* A miss costs about as much as planning a page in vain this many times. */
#define OLDEST_PLANNED 3U

struct page {
    struct planned_page filled;
    uint16_t used_start;
    uint16_t used_end; /* 0 if the snapshot has not read it. */
    bool is_unreadable;
};

struct memory_view {
    struct os_process *process;
    struct os_read stack;
    VECTOR(struct page) pages;
    struct buffer slots; /* In the order of `pages`. */
    struct map slot_by_address;
    VECTOR(struct os_read) reads;
    struct buffer joined; /* For a read that spans slots which are not neighbours. */

    bool is_replay;
    struct cursor pieces; /* At the one that was last used. */
    VECTOR(struct memory_range) misses;
};

struct memory_view *memory_view_create(void)
{
    return calloc(1, sizeof(struct memory_view));
}

void memory_view_destroy(struct memory_view *view)
{
    if (!view)
        return;
    vector_deinit(&view->pages);
    buffer_deinit(&view->slots);
    map_deinit(&view->slot_by_address);
    vector_deinit(&view->reads);
    buffer_deinit(&view->joined);
    vector_deinit(&view->misses);
    free(view);
}

static uint64_t page_of(uint64_t address)
{
    return address & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
}

static uint8_t *slot_of(const struct memory_view *view, const struct page *page)
{
    return view->slots.data + (size_t)(page - view->pages.items) * ARCH_PAGE_SIZE;
}

static struct page *find_page(const struct memory_view *view, uint64_t address)
{
    const uint64_t *slot = map_find(&view->slot_by_address, address);
    return slot ? &view->pages.items[*slot] : NULL;
}

/* Moves the slots, so no read may be queued. */
static bool add_page(struct memory_view *view, struct planned_page filled)
{
    size_t slot = view->pages.count;
    if (slot >= MOST_PAGES || !buffer_room(&view->slots, ARCH_PAGE_SIZE) ||
        !vector_reserve(&view->pages, slot + 1) ||
        !map_put(&view->slot_by_address, filled.address, slot))
        return false;
    view->slots.size += ARCH_PAGE_SIZE;
    return vector_append(&view->pages, (struct page){.filled = filled});
}

static void queue_read(struct memory_view *view, struct page *page, size_t start, size_t end)
{
    if (start >= end)
        return;
    struct os_read read = {page->filled.address + start, slot_of(view, page) + start, end - start};
    if (view->reads.count) {
        struct os_read *last = &view->reads.items[view->reads.count - 1];
        if (last->address + last->size == read.address &&
            (uint8_t *)last->into + last->size == read.into) {
            last->size += read.size;
            return;
        }
    }
    if (!vector_append(&view->reads, read))
        page->is_unreadable = true;
}

/* Does the queued reads, and with them the stack's, if given. */
static void fetch(struct memory_view *view, struct os_read *stack)
{
    size_t queued = view->reads.count;
    if (!vector_reserve(&view->reads, 2 * queued + 1)) {
        vector_for_each (page, &view->pages)
            page->is_unreadable = true;
        queued = 0;
    }
    if (!view->reads.capacity) {
        if (stack)
            stack->size = 0;
        return;
    }
    /* The results go into a copy, to be compared with what was asked. */
    struct os_read *asked = view->reads.items;
    struct os_read *done = memcpy(asked + queued, asked, queued * sizeof(*asked));
    if (stack)
        done[queued] = *stack;
    os_process_read_many(view->process, done, queued + (stack && stack->size));
    if (stack)
        *stack = done[queued];
    for (size_t i = 0; i < queued; i++) {
        uint64_t end = asked[i].address + asked[i].size;
        for (uint64_t at = asked[i].address + done[i].size; at < end;
             at = page_of(at) + ARCH_PAGE_SIZE)
            find_page(view, page_of(at))->is_unreadable = true;
    }
    view->reads.count = 0;
}

void memory_view_begin(struct memory_view *view, struct os_process *process,
                       const struct read_plan *plan, struct os_read *stack)
{
    view->process = process;
    vector_for_each (planned, &plan->pages)
        add_page(view, *planned);
    vector_for_each (page, &view->pages)
        queue_read(view, page, page->filled.start, page->filled.end);
    fetch(view, stack);
    view->stack = *stack;
}

void memory_view_begin_replay(struct memory_view *view, struct os_process *process,
                              const struct os_read *stack, const void *pieces, size_t size)
{
    view->process = process;
    view->stack = *stack;
    view->is_replay = true;
    view->pieces = cursor_over(pieces, size);
    view->misses.count = 0;
}

const struct memory_range *memory_view_take_misses(struct memory_view *view, size_t *count_ret)
{
    *count_ret = view->misses.count;
    view->misses.count = 0;
    return view->misses.items;
}

bool memory_view_is_sparse(const struct memory_view *view)
{
    return view->is_replay;
}

/* Reads come in about the order of the pieces, so the search goes on from the last, and wraps. */
static const uint8_t *find_in_pieces(struct memory_view *view, uint64_t address, size_t size)
{
    struct cursor cursor = view->pieces;
    do {
        size_t at = cursor.offset;
        uint64_t offset = address - cursor_u64(&cursor);
        uint64_t piece_size = cursor_u64(&cursor);
        const uint8_t *bytes = cursor_bytes(&cursor, (piece_size + 7) & ~UINT64_C(7));
        if (!bytes)
            return NULL;
        if (offset < piece_size && size <= piece_size - offset) {
            view->pieces.offset = at;
            return bytes + offset;
        }
        if (!cursor_left(&cursor))
            cursor_seek(&cursor, 0);
    } while (cursor.offset != view->pieces.offset);
    return NULL;
}

static int compare_planned(const void *a, const void *b)
{
    uint64_t first = ((const struct planned_page *)a)->address;
    uint64_t second = ((const struct planned_page *)b)->address;
    return (first > second) - (first < second);
}

static void make_plan(const struct memory_view *view, struct read_plan *plan)
{
    plan->pages.count = 0;
    vector_for_each (page, &view->pages) {
        struct planned_page planned = page->filled;
        planned.age = page->used_end ? 0 : planned.age + 1;
        if (page->used_end) {
            planned.start = page->used_start / CACHE_LINE * CACHE_LINE;
            planned.end = (page->used_end + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
        }
        if (!page->is_unreadable && planned.age <= OLDEST_PLANNED && planned.start < planned.end)
            (void)vector_append(&plan->pages, planned);
    }
    vector_sort(&plan->pages, compare_planned);
}

void memory_view_end(struct memory_view *view, struct read_plan *plan)
{
    if (plan)
        make_plan(view, plan);
    vector_for_each (page, &view->pages)
        map_remove(&view->slot_by_address, page->filled.address);
    view->pages.count = 0;
    buffer_clear(&view->slots);
    view->stack.size = 0;
    view->is_replay = false;
}

static bool is_in_stack(const struct memory_view *view, uint64_t address, size_t size)
{
    uint64_t offset = address - view->stack.address;
    return offset < view->stack.size && size <= view->stack.size - offset;
}

bool memory_view_is_on_stack(const struct memory_view *view, uint64_t address)
{
    return is_in_stack(view, address, 1);
}

static void note_use(struct page *page, size_t start, size_t end)
{
    page->used_start = (uint16_t)(page->used_end ? MIN_OF(page->used_start, start) : start);
    page->used_end = (uint16_t)MAX_OF(page->used_end, end);
}

/* Notes the range as used, and fetches what is missing of it. False if any of it is unreadable. */
static bool use_range(struct memory_view *view, uint64_t address, size_t size)
{
    uint64_t end = address + size;
    if (size > LONGEST_READ || address < ARCH_PAGE_SIZE || end < address || end > INT64_MAX)
        return false;
    for (uint64_t at = page_of(address); at < end; at += ARCH_PAGE_SIZE) {
        if (!find_page(view, at) && !add_page(view, (struct planned_page){.address = at}))
            return false;
    }
    for (uint64_t at = page_of(address); at < end; at += ARCH_PAGE_SIZE) {
        struct page *page = find_page(view, at);
        size_t from = MAX_OF(address, at) - at;
        size_t to = MIN_OF(end - at, ARCH_PAGE_SIZE);
        note_use(page, from, to);
        if (page->is_unreadable || (from >= page->filled.start && to <= page->filled.end))
            continue;
        /* The whole page, for its neighbours are often wanted next; but what was read stays. */
        queue_read(view, page, 0, page->filled.start);
        queue_read(view, page, page->filled.end, ARCH_PAGE_SIZE);
        page->filled.start = 0;
        page->filled.end = ARCH_PAGE_SIZE;
    }
    if (view->reads.count)
        fetch(view, NULL);
    for (uint64_t at = page_of(address); at < end; at += ARCH_PAGE_SIZE) {
        if (find_page(view, at)->is_unreadable)
            return false;
    }
    return true;
}

static const uint8_t *get_from_pages(struct memory_view *view, uint64_t address, size_t size)
{
    size_t start = address % ARCH_PAGE_SIZE;
    size = MAX_OF(size, 1);
    struct page *page = find_page(view, page_of(address));
    if (page && !page->is_unreadable && start >= page->filled.start && start < page->filled.end &&
        size <= page->filled.end - start) {
        note_use(page, start, start + size);
        return slot_of(view, page) + start;
    }

    if (!use_range(view, address, size))
        return NULL;
    buffer_clear(&view->joined);
    for (uint64_t at = address; at < address + size; at = page_of(at) + ARCH_PAGE_SIZE) {
        size_t part = MIN_OF(address + size, page_of(at) + ARCH_PAGE_SIZE) - at;
        buffer_put(&view->joined, slot_of(view, find_page(view, page_of(at))) + at % ARCH_PAGE_SIZE,
                   part);
    }
    return view->joined.failed ? NULL : view->joined.data;
}

const uint8_t *memory_view_get(struct memory_view *view, uint64_t address, size_t size)
{
    if (is_in_stack(view, address, size))
        return (const uint8_t *)view->stack.into + (address - view->stack.address);
    if (!view->is_replay)
        return get_from_pages(view, address, size);
    const uint8_t *bytes = find_in_pieces(view, address, size);
    if (bytes)
        return bytes;
    bytes = get_from_pages(view, address, size);
    return bytes && vector_append(&view->misses, (struct memory_range){address, size}) ? bytes
                                                                                       : NULL;
}

bool memory_view_read(struct memory_view *view, uint64_t address, void *into, size_t size)
{
    const uint8_t *bytes = memory_view_get(view, address, size);
    if (bytes)
        memcpy(into, bytes, size);
    return bytes != NULL;
}

bool memory_view_word(struct memory_view *view, uint64_t address, uint64_t *word_ret)
{
    return memory_view_read(view, address, word_ret, sizeof(*word_ret));
}

void memory_view_expect(struct memory_view *view, uint64_t address, size_t size)
{
    if (size && !view->is_replay && !is_in_stack(view, address, size))
        use_range(view, address, MIN_OF(size, LONGEST_READ));
}

void memory_view_refetch(struct memory_view *view)
{
    vector_for_each (page, &view->pages) {
        page->filled.start = page->used_start;
        page->filled.end = page->used_end;
        page->is_unreadable = false;
        queue_read(view, page, page->filled.start, page->filled.end);
    }
    fetch(view, &view->stack);
}
