#include "formats/export/memory_summary.h"

#include "formats/export/memory_notes.h"
#include "formats/export/pen.h"
#include "formats/export/screen.h"
#include "formats/profile/estimate.h"

enum {
    HEADING_ROWS = 4,
    DETAILED_ROWS = 2,
    /* Lines of the lists that were not asked for. */
    FEW_LINES = 2,
};

static const char *const headings[HEAP_MEASURE_COUNT] = {
    [HEAP_PEAK] = "Heap at its peak",
    [HEAP_LEAKS] = "Left at the end",
    [HEAP_ALLOCATED] = "Allocated in all",
};

struct lists {
    struct pen pen;
    hotspot_vector of[HEAP_MEASURE_COUNT];
};

static void lists_deinit(struct lists *lists)
{
    pen_deinit(&lists->pen);
    for (size_t i = 0; i < ARRAY_COUNT(lists->of); i++)
        vector_deinit(&lists->of[i]);
}

/* Keeps at most so many lines, of those that matter. Adds the rows of a brief list to *rows. */
static struct error *find_list(struct lists *lists, enum heap_measure measure, size_t most,
                               size_t *rows)
{
    const struct profile *profile = lists->pen.profile;
    hotspot_vector *list = &lists->of[measure];
    struct error *error = hotspots_find_in_heap(profile, measure, list);
    uint64_t least = profile->heaps[false].sums[measure].bytes / LEAST_LISTED_SHARE;
    size_t limit = lists->pen.sink->limit;
    list->count = MIN_OF(list->count, limit ? MIN_OF(limit, most) : most);
    while (list->count > 1 && list->items[list->count - 1].time_ns < least)
        list->count--;
    *rows += LIST_HEADING_ROWS + list->count;
    return error;
}

static void put_lines(struct lists *lists, enum heap_measure measure, bool is_detailed)
{
    struct pen *pen = &lists->pen;
    uint64_t whole = pen->profile->heaps[false].sums[measure].bytes;
    vector_for_each (hotspot, &lists->of[measure]) {
        buffer_printf(&pen->line, "%6s %7s  ", label_bytes(hotspot->time_ns).text,
                      estimate_margin(hotspot->variance).text);
        pen_add_place(pen, hotspot);
        if (hotspot->mapped_bytes > hotspot->time_ns / 2)
            pen_add_if_it_fits(pen, "  (mapped)");
        pen_flush(pen, STYLE_PLAIN);
        if (!is_detailed)
            continue;
        buffer_printf(&pen->line, "%*s%s of it", FIGURES_WIDTH, "",
                      estimate_share(hotspot->time_ns, whole, 0).text);
        pen_add_function(pen, hotspot);
        pen_add_work(pen, hotspot);
        pen_flush(pen, STYLE_FAINT);
    }
}

static void put_brief_list(struct lists *lists, enum heap_measure measure, bool tells_share)
{
    struct pen *pen = &lists->pen;
    struct heap_sum sum = pen->profile->heaps[false].sums[measure];
    buffer_put_u8(&pen->sink->out, '\n');
    if (sum.samples)
        buffer_printf(&pen->line, "%s: %s %s", headings[measure], label_bytes(sum.bytes).text,
                      estimate_margin(sum.variance).text);
    else
        buffer_printf(&pen->line, "%s: nothing that was sampled", headings[measure]);
    if (tells_share)
        memory_put_brief_share(&pen->line, pen->profile);
    pen_flush(pen, STYLE_BOLD);
    put_lines(lists, measure, false);
}

struct error *memory_summary_put_lists(const struct profile *profile, struct sink *sink,
                                       bool is_crowded, size_t *rows)
{
    if (!profile->heaps[false].blocks.count)
        return NULL;
    CLEANUP(lists_deinit) struct lists lists = {.pen = {.profile = profile, .sink = sink}};
    struct error *error = find_list(&lists, HEAP_PEAK, is_crowded ? 1 : FEW_LINES + 1, rows);
    if (!error)
        error = find_list(&lists, HEAP_LEAKS, is_crowded ? 1 : FEW_LINES, rows);
    if (error)
        return error;
    put_brief_list(&lists, HEAP_PEAK, true);
    put_brief_list(&lists, HEAP_LEAKS, false);
    return NULL;
}

struct error *memory_summary_write(const struct profile *profile, struct sink *sink)
{
    CLEANUP(lists_deinit) struct lists lists = {.pen = {.profile = profile, .sink = sink}};
    struct pen *pen = &lists.pen;
    enum heap_measure asked = mode_measure(profile->mode);
    memory_put_warning(&pen->line, profile);
    size_t rows = HEADING_ROWS + NEXT_ROWS + (pen->line.size ? 2 : 0);
    struct error *error = NULL;
    for (enum heap_measure other = 0; !error && other < HEAP_MEASURE_COUNT; other++)
        error = other == asked ? NULL : find_list(&lists, other, FEW_LINES, &rows);
    if (!error)
        error = find_list(&lists, asked, (SUMMARY_ROWS - rows) / DETAILED_ROWS, &rows);
    if (error)
        return error;

    screen_put_heading(sink, profile);
    if (pen->line.size) {
        pen_flush(pen, STYLE_PLAIN);
        buffer_put_u8(&sink->out, '\n');
    }
    put_lines(&lists, asked, true);
    for (enum heap_measure other = 0; other < HEAP_MEASURE_COUNT; other++) {
        if (other != asked)
            put_brief_list(&lists, other, false);
    }
    AUTO_BUFFER struct buffer options = {0};
    memory_put_options(&options, profile);
    pen_put_next(pen, buffer_string(&options), "tree, callers, html");
    return NULL;
}
