#include "formats/export/top.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/export/memory_notes.h"
#include "formats/export/screen.h"
#include "formats/profile/estimate.h"

enum {
    /* The title, the sums, the headings, the count of rows left out, and the prompt. */
    RESERVED_ROWS = 6,
    ROOMY_COLUMNS = 100,
    NARROW_COLUMNS = 80,
};

#define NOISE " within noise"

enum column {
    COLUMN_NOW,
    COLUMN_SELF,
    COLUMN_SELF_SHARE,
    COLUMN_TOTAL,
    COLUMN_TOTAL_SHARE,
    COLUMN_PYTHON,
    COLUMN_NATIVE,
    COLUMN_WAITING,
    COLUMN_ERROR,
    COLUMN_SELF_CHANGE,
    COLUMN_SELF_BEFORE,
    COLUMN_SELF_AFTER,
    COLUMN_TOTAL_CHANGE,
    COLUMN_TOTAL_BEFORE,
    COLUMN_TOTAL_AFTER,
    COLUMN_COUNT,
};

/* A terminal of fewer columns than `needs` leaves the column out. */
static const struct {
    const char *heading;
    int width;
    unsigned needs;
} columns[] = {
    {"Now%", 6, 0},
    {"Self", 7, 0},
    {"Self%", 6, ROOMY_COLUMNS},
    {"Total", 7, 0},
    {"Total%", 7, ROOMY_COLUMNS},
    {"Python", 7, NARROW_COLUMNS},
    {"Native", 7, NARROW_COLUMNS},
    {"Waiting", 8, NARROW_COLUMNS},
    {"Error", 8, 0},
    {"Self+-", 8, 0},
    {"Before", 7, NARROW_COLUMNS},
    {"After", 7, NARROW_COLUMNS},
    {"Total+-", 9, 0},
    {"Before", 7, NARROW_COLUMNS},
    {"After", 7, NARROW_COLUMNS},
};

struct ranked {
    double keys[3]; /* Greatest first. */
    const char *label;
    const struct function_row *row;
};

struct printer {
    const struct function_table *table;
    const struct top_view *view;
    struct sink *sink;
};

static int compare_ranks(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    for (size_t i = 0; i < ARRAY_COUNT(a->keys); i++) {
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? 1 : -1;
    }
    return strcmp(a->label, b->label);
}

static struct ranked rank(const struct printer *printer, const struct function_row *row)
{
    const struct function_times *after = &row->times[false];
    const struct function_times *before = &row->times[true];
    double self = (double)after->self_ns - (double)before->self_ns;
    double total = (double)after->total_ns - (double)before->total_ns;
    enum order order = printer->sink->order;
    bool is_recent = order == ORDER_USUAL && printer->view->recent_span_ns;
    return (struct ranked){
        .keys = {is_recent              ? row->recent_ns
                 : order == ORDER_TOTAL ? total
                                        : self,
                 order == ORDER_TOTAL ? self : total, (double)after->waiting_ns},
        .label = interner_get(&printer->table->labels, row->label),
        .row = row,
    };
}

static bool is_noise(const struct top_view *view, const struct function_row *row, bool of_self)
{
    const struct function_times *after = &row->times[false];
    const struct function_times *before = &row->times[true];
    uint64_t after_ns = of_self ? after->self_ns : after->total_ns;
    uint64_t before_ns = of_self ? before->self_ns : before->total_ns;
    if (mode_counts_bytes(view->mode))
        return estimate_is_chance(after_ns, before_ns,
                                  of_self ? after->self_variance + before->self_variance
                                          : after->variance + before->variance);
    return estimate_is_noise((uint64_t[]){after_ns, before_ns}, view->interval_ns);
}

static bool is_shown(const struct printer *printer, enum column column)
{
    const struct top_view *view = printer->view;
    if (printer->sink->columns && printer->sink->columns < columns[column].needs)
        return false;
    if (column == (mode_counts_bytes(view->mode) ? COLUMN_WAITING : COLUMN_ERROR))
        return false;
    return column == COLUMN_NOW ? view->recent_span_ns != 0
                                : view->has_base == (column >= COLUMN_SELF_CHANGE);
}

static uint64_t python_ns(enum profile_mode mode, const struct function_times *times)
{
    return times->total_ns - times->native_ns - (mode == MODE_CPU ? 0 : times->waiting_ns);
}

static struct time_label label_share(double part, double whole)
{
    struct time_label label;
    snprintf(label.text, sizeof(label.text), "%.1f", whole ? 100 * part / whole : 0);
    return label;
}

static struct time_label label_change(enum profile_mode mode, uint64_t before_ns, uint64_t after_ns)
{
    struct time_label label;
    const char *sign = after_ns == before_ns ? "" : after_ns > before_ns ? "+" : "-";
    uint64_t change_ns = MAX_OF(before_ns, after_ns) - MIN_OF(before_ns, after_ns);
    snprintf(label.text, sizeof(label.text), "%s%.20s", sign, label_amount(mode, change_ns).text);
    return label;
}

static void put_row_cells(const struct printer *printer, const struct function_row *row)
{
    const struct function_times *after = &row->times[false];
    const struct function_times *before = &row->times[true];
    double whole = (double)printer->table->sums[false].total_ns;
    enum profile_mode mode = printer->view->mode;
    const struct time_label cells[] = {
        label_share(row->recent_ns, printer->view->recent_span_ns),
        label_amount(mode, after->self_ns),
        label_share((double)after->self_ns, whole),
        label_amount(mode, after->total_ns),
        label_share((double)after->total_ns, whole),
        label_amount(mode, python_ns(mode, after)),
        label_amount(mode, after->native_ns),
        label_time(after->waiting_ns),
        estimate_margin(after->variance),
        label_change(mode, before->self_ns, after->self_ns),
        label_amount(mode, before->self_ns),
        label_amount(mode, after->self_ns),
        label_change(mode, before->total_ns, after->total_ns),
        label_amount(mode, before->total_ns),
        label_amount(mode, after->total_ns),
    };
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!is_shown(printer, column))
            continue;
        const char *text = cells[column].text;
        bool is_change = column != COLUMN_ERROR && (*text == '+' || *text == '-') &&
                         !is_noise(printer->view, row, column == COLUMN_SELF_CHANGE);
        if (is_change)
            sink_style(printer->sink, *text == '+' ? STYLE_RED : STYLE_BLUE);
        buffer_printf(&printer->sink->out, "%*s", columns[column].width, text);
        if (is_change)
            sink_style(printer->sink, STYLE_PLAIN);
    }
    buffer_put_string(&printer->sink->out, "  ");
}

static bool is_all_noise(const struct top_view *view, const struct function_row *row)
{
    return is_noise(view, row, true) && is_noise(view, row, false);
}

static bool has_real_change(const struct printer *printer)
{
    vector_for_each (row, &printer->table->rows) {
        if (!is_all_noise(printer->view, row))
            return true;
    }
    return false;
}

/* Laid out as put_sums does it. */
static void put_memory_sums(const struct printer *printer)
{
    struct sink *sink = printer->sink;
    AUTO_BUFFER struct buffer total = {0};
    AUTO_BUFFER struct buffer share = {0};
    memory_put_total(&total, printer->view->profile);
    memory_put_share(&share, printer->view->profile);
    if (!sink->columns && share.size)
        buffer_printf(&total, ". %s", buffer_string(&share));
    screen_print(sink, STYLE_PLAIN, "%s", buffer_string(&total));
    screen_print(sink, STYLE_FAINT, "%s", sink->columns ? buffer_string(&share) : "");
    sink->out.failed |= total.failed || share.failed;
}

static void put_sums(const struct printer *printer)
{
    const struct top_view *view = printer->view;
    const struct function_times *sums = printer->table->sums;
    const struct function_times *after = &sums[false];
    AUTO_BUFFER struct buffer line = {0};
    if (view->has_base) {
        buffer_printf(&line, "%s went from %s to %s (%s", label_mode(view->mode),
                      label_amount(view->mode, sums[true].total_ns).text,
                      label_amount(view->mode, after->total_ns).text,
                      label_change(view->mode, sums[true].total_ns, after->total_ns).text);
        if (mode_counts_bytes(view->mode))
            buffer_printf(&line, " %s",
                          estimate_margin(sums[true].variance + after->variance).text);
        /* After the error of bytes, a screen has no room for the words. */
        bool is_brief = mode_counts_bytes(view->mode) && printer->sink->columns;
        const char *noise = is_brief ? " ~" : ", which is" NOISE;
        buffer_printf(&line, ")%s", has_real_change(printer) ? "" : noise);
    } else {
        buffer_printf(&line, "%s of %s in %s: %s Python, %s native%s %s waiting",
                      label_time(after->total_ns).text, label_mode(view->mode),
                      label_time(view->span_ns).text, label_time(python_ns(view->mode, after)).text,
                      label_time(after->native_ns).text, view->mode == MODE_CPU ? "; also" : ",",
                      label_time(after->waiting_ns).text);
    }
    /* A terminal has the line below for the rest. Programs find that line empty. */
    bool has_own_line = printer->sink->columns;
    if (has_own_line) {
        screen_print(printer->sink, STYLE_PLAIN, "%s", buffer_string(&line));
        line.size = 0;
    }
    buffer_put_string(&line, has_own_line ? "From " : "; from ");
    if (view->has_base)
        buffer_printf(&line, "%" PRIu64 " and ", sums[true].samples);
    buffer_printf(&line, "%" PRIu64 " sample%s", after->samples, plural(after->samples));
    if (view->has_base && has_own_line)
        buffer_put_string(&line, "; ~ marks changes" NOISE);
    else if (printer->table->idle_ns && !view->has_base)
        buffer_printf(&line, ", leaving out %s idle", label_time(printer->table->idle_ns).text);
    screen_print(printer->sink, has_own_line ? STYLE_FAINT : STYLE_PLAIN, "%s",
                 buffer_string(&line));
    buffer_put_string(&printer->sink->out, has_own_line ? "" : "\n");
    printer->sink->out.failed |= line.failed;
}

/* Returns the width of what stands before a function's name. */
static size_t put_headings(const struct printer *printer)
{
    struct buffer *out = &printer->sink->out;
    sink_style(printer->sink, STYLE_REVERSE);
    size_t start = out->size;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (is_shown(printer, column))
            buffer_printf(out, "%*s", columns[column].width, columns[column].heading);
    }
    buffer_put_string(out, "  ");
    size_t width = out->size - start;
    buffer_put_string(out, "Function");
    screen_end_line(printer->sink);
    return width;
}

static void put_row(const struct printer *printer, const struct ranked *ranked, size_t used)
{
    struct sink *sink = printer->sink;
    bool is_marked = printer->view->has_base && is_all_noise(printer->view, ranked->row);
    const char *mark = !is_marked                                       ? ""
                       : sink->columns && sink->columns < ROOMY_COLUMNS ? " ~"
                                                                        : " ~" NOISE;
    put_row_cells(printer, ranked->row);
    if (is_marked || ranked->row->category != CATEGORY_PYTHON)
        sink_style(sink, is_marked ? STYLE_FAINT : STYLE_CYAN);
    screen_put_fitted(sink, ranked->label, used + strlen(mark));
    buffer_put_string(&sink->out, mark);
    screen_end_line(sink);
}

struct error *top_write_table(const struct function_table *table, const struct top_view *view,
                              struct sink *sink)
{
    struct printer printer = {table, view, sink};
    AUTO_VECTOR VECTOR(struct ranked) ranks = {0};
    vector_for_each (row, &table->rows) {
        bool has_time = row->times[false].total_ns || row->times[true].total_ns;
        if ((has_time || !view->has_base) && !vector_append(&ranks, rank(&printer, row)))
            return error_no_memory();
    }
    vector_sort(&ranks, compare_ranks);

    screen_print(sink, STYLE_BOLD, "%s", view->title);
    (mode_counts_bytes(view->mode) && !view->has_base ? put_memory_sums : put_sums)(&printer);
    size_t used = put_headings(&printer);
    size_t room = sink->rows ? MAX_OF(sink->rows, RESERVED_ROWS + 1) - RESERVED_ROWS : SIZE_MAX;
    if (sink->limit)
        room = view->recent_span_ns ? MIN_OF(room, sink->limit) : sink->limit;
    for (size_t i = 0; i < MIN_OF(ranks.count, room) && sink_drain(sink); i++)
        put_row(&printer, &ranks.items[i], used);
    if (ranks.count > room) {
        bool leads_native = ranks.items->row->category != CATEGORY_PYTHON;
        screen_print(sink, STYLE_FAINT, "and %zu more%s", ranks.count - room,
                     leads_native && !mode_counts_bytes(view->mode) &&
                             sink->columns >= NARROW_COLUMNS && !view->has_base
                         ? "; --frames own charges library time to your own code"
                         : "");
    }
    return NULL;
}

struct error *top_write(const struct profile *profile, struct sink *sink)
{
    AUTO_FUNCTION_TABLE struct function_table table = {0};
    AUTO_BUFFER struct buffer title = {0};
    label_put_title(&title, profile);
    struct top_view view = {
        .title = buffer_string(&title),
        .mode = profile->mode,
        .has_base = profile->has_base,
        .span_ns = (uint64_t)(profile->until_ns - profile->from_ns),
        .interval_ns = {estimate_interval(profile, false), estimate_interval(profile, true)},
        .profile = profile,
    };
    struct error *error = function_table_add(&table, profile, profile->mode);
    return error ? error : top_write_table(&table, &view, sink);
}
