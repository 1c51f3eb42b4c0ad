#include "symbolizer/index/call_sites.h"

#include "formats/base/search.h"
#include "formats/raw/sample_block.h"

/*
 * How many times a callee's time its calling may take. Calling an empty function takes about 5
 * times as long as running it. A callee that is not called directly is often a callback: sorting
 * takes about 8 times as long as a small key function, and is native, while `sum` of a generator is
 * not.
 */
#define MOST_DIRECT_OVERHEAD 32
#define MOST_INDIRECT_OVERHEAD 4

/* Before 3.11, a call from Python to Python passes through up to so many, the evaluator included.
 */
#define OLD_DIRECT_GAP 4

void call_sites_deinit(struct call_sites *sites)
{
    vector_deinit(&sites->locations);
    vector_deinit(&sites->stacks);
}

static uint32_t site_of_instruction(const Raw__Function *function, uint64_t offset)
{
    size_t bounds_passed = COUNT_LEADING(function->n_calls, i, function->calls[i] <= offset);
    return bounds_passed % 2 ? SITE_FIRST_CALL + (uint32_t)(bounds_passed / 2) : SITE_NO_CALL;
}

uint32_t call_site_at(const Raw__Function *function, uint64_t offset)
{
    if (!function->has_calls)
        return SITE_UNKNOWN;
    uint32_t site = site_of_instruction(function, raw_offset_first(offset));
    return site == site_of_instruction(function, raw_offset_last(offset)) ? site : SITE_NO_CALL;
}

static bool name_ends_in(const Raw__Function *function, const char *end)
{
    size_t size = strlen(end);
    return function->name.len >= size &&
           memcmp(function->name.data + function->name.len - size, end, size) == 0;
}

bool call_sites_add_location(struct call_sites *sites, uint32_t id, const Raw__Function *function,
                             uint32_t site)
{
    if (!vector_resize(&sites->locations, MAX_OF(sites->locations.count, (size_t)id + 1)))
        return false;
    bool is_old = function->line_format != RAW__FUNCTION__LINE_FORMAT__LOCATIONS;
    sites->locations.items[id] = (struct call_location){
        .is_python = true,
        .is_constructor = name_ends_in(function, "__init__") || name_ends_in(function, "__new__"),
        .direct_gap = is_old ? OLD_DIRECT_GAP : 0,
        .site = site,
    };
    return true;
}

/* Null for a location that is not Python's. */
static struct call_location *python_location(const struct call_sites *sites, uint32_t id)
{
    return id < sites->locations.count && sites->locations.items[id].is_python
               ? &sites->locations.items[id]
               : NULL;
}

bool call_sites_add_stack(struct call_sites *sites, uint32_t id, uint32_t parent, uint32_t location)
{
    if (!vector_resize(&sites->stacks, (size_t)id + 1))
        return false;
    const struct call_location *python = python_location(sites, location);
    uint8_t gap = parent ? sites->stacks.items[parent].gap : UINT8_MAX;
    /* Only a recording without native frames has a Python frame at the root. */
    bool has_no_native =
        python && (!parent || (gap == UINT8_MAX &&
                               python_location(sites, sites->stacks.items[parent].location)));
    sites->stacks.items[id] = (struct call_stack){
        .parent = parent,
        .location = location,
        .gap = python && !has_no_native ? 0 : (uint8_t)MIN_OF(gap + 1, UINT8_MAX),
        .is_direct = python && (python->is_constructor || gap <= python->direct_gap),
    };
    return true;
}

static void add_tally(struct call_tally *sum, struct call_tally tally)
{
    sum->own += tally.own;
    sum->in_python += tally.in_python;
    sum->overhead += tally.overhead;
}

/* A stack's id is above its parent's, so each is complete when it is reached. */
static void tally_locations(struct call_sites *sites)
{
    for (size_t id = sites->stacks.count; id-- > 1;) {
        const struct call_stack *stack = &sites->stacks.items[id];
        struct call_location *python = python_location(sites, stack->location);
        struct call_tally tally = stack->tally;
        if (python) {
            add_tally(&python->tally, tally);
            uint64_t total = tally.own + tally.in_python;
            uint64_t factor = stack->is_direct ? MOST_DIRECT_OVERHEAD : MOST_INDIRECT_OVERHEAD;
            tally = (struct call_tally){.in_python = total, .overhead = total * factor};
        }
        add_tally(&sites->stacks.items[stack->parent].tally, tally);
    }
}

void call_sites_write(struct call_sites *sites, struct index_writer *writer)
{
    tally_locations(sites);
    for (size_t id = 1; id < sites->locations.count; id++) {
        const struct call_location *location = &sites->locations.items[id];
        bool calls_native =
            location->site >= SITE_FIRST_CALL && location->tally.own >= location->tally.overhead;
        if (location->site != SITE_UNKNOWN)
            index_writer_add(writer, INDEX_PYTHON_LOCATIONS, index_integer(id),
                             index_integer(calls_native));
    }
}
