#include "recorder/python/layouts.h"

#include <string.h>

#define MEMBER_COUNT (sizeof(struct python_layout) / sizeof(int))
#define MAX_PUBLISHED_OFFSET (1U << 24)
#define RELEASE_CANDIDATE 0xc0U

const struct layout_row *layout_find(uint32_t version, bool is_free_threaded)
{
    /* Structures still move between alphas and betas. */
    if ((version & 0xffffU) < RELEASE_CANDIDATE)
        return NULL;
    const struct layout_row *found = NULL;
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        if ((uint32_t)row->layout.version >> 16 == version >> 16 &&
            row->layout.is_free_threaded == is_free_threaded &&
            (!found || (uint32_t)found->layout.version < version))
            found = row;
    }
    return found;
}

const struct layout_row *layout_find_by_runtime_size(uint64_t size)
{
    const struct layout_row *found = NULL;
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        uint64_t expected = (uint64_t)row->layout.runtime_size;
        /* The sizes of 3.10, 3.11 and 3.12 differ by more than half; a release adds little. */
        if (row->layout.chain >= CHAIN_PAIRED && row->layout.chain <= CHAIN_BOTH &&
            size > expected - expected / 8 && size < expected + expected / 8)
            found = row;
    }
    return found;
}

size_t layout_thread_span(const struct python_layout *layout)
{
    const int offsets[] = {
        layout->thread_previous,  layout->thread_next,        layout->thread_interpreter,
        layout->thread_frame,     layout->thread_cframe,      layout->thread_ident,
        layout->thread_tid,       layout->thread_serial,      layout->thread_gilstate_counter,
        layout->thread_context,   layout->thread_chunk,       layout->thread_status,
        layout->thread_chunk_top, layout->thread_chunk_limit, layout->thread_executor,
    };
    size_t last = 0;
    for (size_t i = 0; i < ARRAY_COUNT(offsets); i++)
        last = MAX_OF(last, (size_t)(unsigned)offsets[i]);
    return last + 8;
}

size_t layout_frame_span(const struct python_layout *layout)
{
    /* An entry frame's first local holds the trace that was running when it was entered. */
    return (size_t)layout->frame_locals + (layout->thread_executor ? sizeof(uint64_t) : 0);
}

static bool read_published(const struct layout_row *row, const struct target *target,
                           uint64_t runtime, struct python_layout *layout_ret)
{
    int members[MEMBER_COUNT];
    int places[MEMBER_COUNT];
    memcpy(members, &row->layout, sizeof(members));
    memcpy(places, &row->published, sizeof(places));
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        uint64_t value;
        if (!places[i])
            continue;
        if (!target_word(target, runtime + (uint64_t)places[i], &value) ||
            value > MAX_PUBLISHED_OFFSET)
            return false;
        members[i] = (int)value;
    }
    memcpy(layout_ret, members, sizeof(members));
    return true;
}

/* Extension modules are compiled against these, so a release that moved one is another ABI. */
static bool has_same_objects(const struct python_layout *a, const struct python_layout *b)
{
    size_t start = offsetof(struct python_layout, cframe_previous);
    return memcmp((const char *)a + start, (const char *)b + start, sizeof(*a) - start) == 0;
}

bool layout_load(const struct layout_row *row, const struct target *target, uint64_t runtime,
                 struct python_layout *layout_ret)
{
    if (!read_published(row, target, runtime, layout_ret) ||
        !has_same_objects(layout_ret, &row->layout))
        return false;
    /* These are not published, but stand right beside one that is. */
    int moved = layout_ret->thread_chunk - row->layout.thread_chunk;
    layout_ret->thread_context += moved;
    layout_ret->thread_serial += moved;
    layout_ret->thread_chunk_top += moved;
    layout_ret->thread_chunk_limit += moved;
    layout_ret->thread_executor += layout_ret->thread_executor ? moved : 0;
    return layout_thread_span(layout_ret) <= LAYOUT_MAX_SPAN;
}
