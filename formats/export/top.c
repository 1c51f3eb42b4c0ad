#include "formats/export/top.h"

#include <stdio.h>

#include "formats/base/text.h"

enum {
    /* The title, the sums, the headings, the count of rows left out, and the prompt. */
    RESERVED_ROWS = 6,
    ROOMY_COLUMNS = 100,
    NARROW_COLUMNS = 80,
    LEAST_NAME_WIDTH = 8,
};

enum column {
    COLUMN_NOW,
    COLUMN_SELF,
    COLUMN_SELF_SHARE,
    COLUMN_TOTAL,
    COLUMN_TOTAL_SHARE,
    COLUMN_PYTHON,
    COLUMN_NATIVE,
    COLUMN_WAITING,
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
    return (struct ranked){
        .keys = {printer->view->recent_span_ns ? row->recent_ns
                                               : (double)after->self_ns - (double)before->self_ns,
                 (double)after->total_ns - (double)before->total_ns, (double)after->waiting_ns},
        .label = interner_get(&printer->table->labels, row->label),
        .row = row,
    };
}

static bool is_shown(const struct printer *printer, enum column column)
{
    const struct top_view *view = printer->view;
    if (printer->sink->columns && printer->sink->columns < columns[column].needs)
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

static struct time_label label_change(uint64_t before_ns, uint64_t after_ns)
{
    struct time_label label;
    const char *sign = after_ns == before_ns ? "" : after_ns > before_ns ? "+" : "-";
    uint64_t change_ns = MAX_OF(before_ns, after_ns) - MIN_OF(before_ns, after_ns);
    snprintf(label.text, sizeof(label.text), "%s%.20s", sign, label_time(change_ns).text);
    return label;
}

static void put_row_cells(const struct printer *printer, const struct function_row *row)
{
    const struct function_times *after = &row->times[false];
    const struct function_times *before = &row->times[true];
    double whole = (double)printer->table->sums[false].total_ns;
    const struct time_label cells[] = {
        label_share(row->recent_ns, printer->view->recent_span_ns),
        label_time(after->self_ns),
        label_share((double)after->self_ns, whole),
        label_time(after->total_ns),
        label_share((double)after->total_ns, whole),
        label_time(python_ns(printer->view->mode, after)),
        label_time(after->native_ns),
        label_time(after->waiting_ns),
        label_change(before->self_ns, after->self_ns),
        label_time(before->self_ns),
        label_time(after->self_ns),
        label_change(before->total_ns, after->total_ns),
        label_time(before->total_ns),
        label_time(after->total_ns),
    };
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!is_shown(printer, column))
            continue;
        const char *text = cells[column].text;
        bool is_change = *text == '+' || *text == '-';
        if (is_change)
            sink_style(printer->sink, *text == '+' ? STYLE_RED : STYLE_BLUE);
        buffer_printf(&printer->sink->out, "%*s", columns[column].width, text);
        if (is_change)
            sink_style(printer->sink, STYLE_PLAIN);
    }
    buffer_put_string(&printer->sink->out, "  ");
}

/* Errs on the wide side: whatever lies beyond the European scripts may take two cells. */
static size_t character_width(uint32_t character)
{
    return character < 0x1100 ? 1 : 2;
}

/* Cuts the text to what is left of a terminal's line. */
static void put_fitted(struct sink *sink, const char *text, size_t used)
{
    size_t size = strlen(text);
    size_t room = sink->columns ? MAX_OF(sink->columns, used + LEAST_NAME_WIDTH) - used : SIZE_MAX;
    size_t width = 0;
    size_t kept = 0; /* The bytes that leave room for an ellipsis. */
    for (size_t at = 0; at < size && width <= room;) {
        uint32_t character;
        size_t length = text_decode(text + at, size - at, &character);
        at += MAX_OF(length, 1);
        width += character_width(character);
        kept = width + strlen("..") <= room ? at : kept;
    }
    buffer_put(&sink->out, text, width <= room ? size : kept);
    buffer_put_string(&sink->out, width <= room ? "" : "..");
}

static void end_line(struct sink *sink)
{
    sink_style(sink, STYLE_PLAIN);
    buffer_put_u8(&sink->out, '\n');
}

static struct error *put_sums(const struct printer *printer)
{
    const struct top_view *view = printer->view;
    const struct function_times *after = &printer->table->sums[false];
    uint64_t before_ns = printer->table->sums[true].total_ns;
    AUTO_BUFFER struct buffer line = {0};
    if (view->has_base) {
        buffer_printf(&line, "%s went from %s to %s (%s)", label_mode(view->mode),
                      label_time(before_ns).text, label_time(after->total_ns).text,
                      label_change(before_ns, after->total_ns).text);
    } else {
        buffer_printf(&line, "%s of %s in %s: %s Python, %s native%s %s waiting",
                      label_time(after->total_ns).text, label_mode(view->mode),
                      label_time(view->span_ns).text, label_time(python_ns(view->mode, after)).text,
                      label_time(after->native_ns).text, view->mode == MODE_CPU ? "; also" : ",",
                      label_time(after->waiting_ns).text);
    }
    put_fitted(printer->sink, buffer_string(&line), 0);
    buffer_put_string(&printer->sink->out, "\n\n");
    return buffer_error(&line);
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
    end_line(printer->sink);
    return width;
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

    sink_style(sink, STYLE_BOLD);
    put_fitted(sink, view->title, 0);
    end_line(sink);
    struct error *error = put_sums(&printer);
    size_t used = put_headings(&printer);
    size_t room = sink->rows ? MAX_OF(sink->rows, RESERVED_ROWS + 1) - RESERVED_ROWS : SIZE_MAX;
    for (size_t i = 0; i < MIN_OF(ranks.count, room) && sink_drain(sink); i++) {
        put_row_cells(&printer, ranks.items[i].row);
        if (ranks.items[i].row->category != CATEGORY_PYTHON)
            sink_style(sink, STYLE_CYAN);
        put_fitted(sink, ranks.items[i].label, used);
        end_line(sink);
    }
    if (ranks.count > room) {
        sink_style(sink, STYLE_FAINT);
        buffer_printf(&sink->out, "and %zu more", ranks.count - room);
        if (ranks.items->row->category != CATEGORY_PYTHON && sink->columns >= NARROW_COLUMNS)
            buffer_put_string(&sink->out, "; --frames python charges native time to its callers");
        end_line(sink);
    }
    return error;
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
    };
    struct error *error = function_table_add(&table, profile);
    return error ? error : top_write_table(&table, &view, sink);
}
