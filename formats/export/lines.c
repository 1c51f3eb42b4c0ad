/* Source text with each line's time, hottest files first. */
#include "formats/export/export.h"
#include "formats/export/screen.h"
#include "formats/profile/estimate.h"
#include "formats/profile/function_table.h"
#include "formats/profile/source.h"

enum {
    /* Lines without time are shown this near to one that has some. */
    CONTEXT = 2,
    TIMES_WIDTH = 38,
};

struct line {
    /* What the lines are sorted by, in this order. */
    uint64_t file_ns;
    uint32_t file; /* 0 for time that has no line. */
    uint32_t number;

    uint64_t rank_ns;
    const struct function_row *row;
};

struct listing {
    const struct profile *profile;
    struct sink *sink;
    struct function_table table;
    VECTOR(struct line) lines;
};

static void listing_deinit(struct listing *listing)
{
    function_table_deinit(&listing->table);
    vector_deinit(&listing->lines);
}

static int compare_places(const void *first, const void *second)
{
    const struct line *a = first;
    const struct line *b = second;
    if (!a->file != !b->file)
        return a->file ? -1 : 1;
    if (a->file_ns != b->file_ns)
        return a->file_ns < b->file_ns ? 1 : -1;
    return a->file != b->file ? compare_ids(&a->file, &b->file)
                              : compare_ids(&a->number, &b->number);
}

static int compare_heaviest_first(const void *first, const void *second)
{
    const struct line *a = first;
    const struct line *b = second;
    return a->rank_ns != b->rank_ns ? (a->rank_ns < b->rank_ns ? 1 : -1)
                                    : compare_ids(&a->row->label, &b->row->label);
}

static bool gather_lines(struct listing *listing)
{
    vector_for_each (row, &listing->table.rows) {
        struct profile_frame frame = profile_frame(listing->profile, row->frame);
        const struct function_times *times = &row->times[false];
        struct line line = {
            .file = frame.line ? frame.file : 0,
            .number = frame.line,
            .rank_ns = listing->sink->order == ORDER_TOTAL ? times->total_ns : times->self_ns,
            .row = row,
        };
        /* What a frame without a line passes on to its callees shows at their lines. */
        if ((frame.line || times->self_ns) && !vector_append(&listing->lines, line))
            return false;
    }
    return true;
}

static bool sort_by_file(struct listing *listing)
{
    CLEANUP(map_deinit) struct map file_ns = {0};
    vector_for_each (line, &listing->lines) {
        uint64_t *sum = map_slot(&file_ns, line->file);
        if (!sum)
            return false;
        /* Totals overlap, so they cannot be added. */
        *sum = listing->sink->order == ORDER_TOTAL ? MAX_OF(*sum, line->rank_ns)
                                                   : *sum + line->rank_ns;
    }
    vector_for_each (line, &listing->lines) {
        const uint64_t *sum = map_find(&file_ns, line->file);
        line->file_ns = line->file && sum ? *sum : line->rank_ns;
    }
    vector_sort(&listing->lines, compare_places);
    return true;
}

static void put_times(const struct listing *listing, const struct function_times *times)
{
    const struct profile *profile = listing->profile;
    uint64_t interval_ns = estimate_interval(profile, false);
    uint64_t cells[] = {times->self_ns, times->total_ns, times->native_ns, times->waiting_ns};
    if (mode_counts_bytes(profile->mode)) {
        cells[2] = times->total_ns - times->native_ns;
        cells[3] = times->native_ns;
    }
    for (size_t i = 0; i < ARRAY_COUNT(cells); i++)
        buffer_printf(
            &listing->sink->out, "%*s", i ? 8 : 6,
            cells[i] ? estimate_amount(profile->mode, cells[i], cells[i] / interval_ns).text : "");
    buffer_printf(&listing->sink->out, "%8s",
                  estimate_basis(profile->mode, times->samples, times->variance).text);
}

static void put_source(const struct listing *listing, uint32_t number, const char *text,
                       enum style style)
{
    struct sink *sink = listing->sink;
    size_t start = sink->out.size;
    buffer_printf(&sink->out, " %5u%s", number, *text ? "  " : "");
    size_t used = TIMES_WIDTH + sink->out.size - start;
    sink_style(sink, style);
    screen_put_fitted(sink, text, used);
    screen_end_line(sink);
}

/* Shows the lines in [first, end) whose text is known. *next is the first line not yet passed. */
static void put_context(const struct listing *listing, uint32_t file, uint64_t first, uint64_t end,
                        uint64_t *next)
{
    for (uint64_t number = MAX_OF(first, *next); number < end && number <= UINT32_MAX; number++) {
        const char *text = source_line(listing->profile, file, (uint32_t)number);
        if (!text)
            continue;
        if (*next > 1 && number > *next)
            screen_print(listing->sink, STYLE_FAINT, "%*s", TIMES_WIDTH + 6, "...");
        buffer_printf(&listing->sink->out, "%*s", TIMES_WIDTH, "");
        put_source(listing, (uint32_t)number, text, STYLE_FAINT);
        *next = number + 1;
    }
}

static void put_file(const struct listing *listing, const struct line *lines, size_t count)
{
    const struct profile *profile = listing->profile;
    struct sink *sink = listing->sink;
    uint32_t file = lines->file;
    screen_print(sink, STYLE_BOLD, "%s", profile_text(profile, file));
    if (source_reason(profile, file))
        screen_print(sink, STYLE_PLAIN, "The source is not shown: %s",
                     source_reason(profile, file));
    uint64_t next = 1;
    for (size_t i = 0; i < count && sink_drain(sink); i++) {
        uint64_t number = lines[i].number;
        put_context(listing, file, number - MIN_OF(number, CONTEXT), number, &next);
        const char *text = source_line(profile, file, lines[i].number);
        if (text && next > 1 && number > next)
            screen_print(sink, STYLE_FAINT, "%*s", TIMES_WIDTH + 6, "...");
        uint32_t function = profile_frame(profile, lines[i].row->frame).function;
        AUTO_BUFFER struct buffer name = {0};
        buffer_printf(&name, "(in %s)",
                      profile_text(profile, profile_function(profile, function).name));
        put_times(listing, &lines[i].row->times[false]);
        put_source(listing, lines[i].number, text ? text : buffer_string(&name), STYLE_PLAIN);
        next = number + 1;
        uint64_t following = i + 1 < count ? lines[i + 1].number : UINT64_MAX;
        put_context(listing, file, next, MIN_OF(following, next + CONTEXT), &next);
    }
}

static void put_lineless(const struct listing *listing, const struct line *lines, size_t count)
{
    screen_print(listing->sink, STYLE_BOLD, "Without a line");
    for (size_t i = 0; i < count && sink_drain(listing->sink); i++) {
        put_times(listing, &lines[i].row->times[false]);
        buffer_printf(&listing->sink->out, "%8s", "");
        screen_put_fitted(listing->sink, interner_get(&listing->table.labels, lines[i].row->label),
                          TIMES_WIDTH + 8);
        screen_end_line(listing->sink);
    }
}

struct error *lines_write(const struct profile *profile, struct sink *sink)
{
    CLEANUP(listing_deinit) struct listing listing = {profile, sink, .table.is_by_line = true};
    struct error *error = function_table_add(&listing.table, profile, profile->mode);
    if (error)
        return error;
    if (!gather_lines(&listing))
        return error_no_memory();
    size_t count = listing.lines.count;
    if (sink->limit && sink->limit < count) {
        vector_sort(&listing.lines, compare_heaviest_first);
        listing.lines.count = sink->limit;
    }
    if (!sort_by_file(&listing))
        return error_no_memory();

    screen_put_heading(sink, profile);
    screen_print(sink, STYLE_REVERSE, "  Self   Total  %s %7s  Line  Source",
                 mode_counts_bytes(profile->mode) ? "Python  Native" : "Native Waiting",
                 estimate_basis_name(profile->mode));
    const struct line *lines = listing.lines.items;
    for (size_t first = 0, end; first < listing.lines.count; first = end) {
        for (end = first; end < listing.lines.count && lines[end].file == lines[first].file;)
            end++;
        buffer_put_string(&sink->out, first ? "\n" : "");
        (lines[first].file ? put_file : put_lineless)(&listing, lines + first, end - first);
    }
    if (listing.lines.count < count)
        screen_print(sink, STYLE_FAINT, "and %zu more", count - listing.lines.count);
    return NULL;
}
