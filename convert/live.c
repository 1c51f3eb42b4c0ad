/*
 * symb turns what is new in the recording into a small index, which is added to the table and
 * deleted. So a refresh costs the same however long the recording has run.
 */
#include "convert/live.h"

#include <math.h>

#include "convert/destination.h"
#include "convert/explain.h"
#include "formats/base/duration.h"
#include "formats/base/folder.h"
#include "formats/export/top.h"

/* How soon the column Now forgets. */
#define HALF_LIFE_NS (1.0 * NS_PER_S)

/* The cursor goes to the top left, and the screen is cleared. */
#define NEW_SCREEN "\033[H\033[J"

struct live {
    struct session *session;
    const char *name;
    struct destination destination;
    struct function_table table;
    struct buffer title;
    struct top_view view;
    double recent_span_ns;
    bool has_match;
    struct error *no_match; /* Why the latest piece had nothing to select. */
};

static void live_deinit(struct live *live)
{
    destination_deinit(&live->destination);
    function_table_deinit(&live->table);
    buffer_deinit(&live->title);
    error_free(live->no_match);
}

static struct error *survey_piece(struct live *live, const char *path)
{
    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, live->name);
    return error ? error : survey_add(&live->session->survey, &index, false);
}

static struct error *add_piece(struct live *live, const char *path)
{
    AUTO_LOADER struct loader loader;
    struct session *session = live->session;
    struct error *error =
        loader_init(&loader, session->options, &session->survey, &session->progress);
    if (!error)
        error = survey_piece(live, path);
    if (!error)
        error = input_load_index(path, live->name, NULL, false, &loader);
    file_remove(path);
    if (error)
        return error;
    const struct profile *profile = &loader.profile;
    live->has_match |= loader.census.selected_count > 0;
    if (loader.census.sample_count) {
        error_free(live->no_match);
        live->no_match = explain_selection(&loader);
    }
    buffer_clear(&live->title);
    label_put_title(&live->title, profile);

    uint64_t span_ns = MAX_OF((uint64_t)(profile->until_ns - profile->from_ns), live->view.span_ns);
    double new_ns = (double)(span_ns - live->view.span_ns);
    double factor = exp2(-new_ns / HALF_LIFE_NS);
    function_table_fade(&live->table, factor);
    live->recent_span_ns = live->recent_span_ns * factor + new_ns;
    live->view.span_ns = span_ns;
    return function_table_add(&live->table, profile, profile->mode);
}

static struct error *show(struct live *live, bool is_last)
{
    struct sink *sink = &live->destination.sink;
    /* A file gets the last table alone. */
    if (live->destination.file.temporary && !is_last)
        return NULL;
    destination_measure(&live->destination);
    buffer_put_string(&sink->out, sink->rows ? NEW_SCREEN : "");
    live->view.title = buffer_string(&live->title);
    live->view.recent_span_ns = is_last ? 0 : fmax(live->recent_span_ns, 1);
    struct error *error = top_write_table(&live->table, &live->view, sink);
    buffer_put_string(&sink->out, sink->rows || is_last ? "" : "\n");
    return error ? error : sink_finish(sink);
}

static struct error *follow(struct live *live, const char *raw)
{
    const char *folder;
    struct error *error = session_scratch_folder(live->session, &folder);
    const char *arguments[] = {"--follow", folder, "--", raw, NULL};
    if (!error)
        error = session_start_symb(live->session, arguments, false);
    while (!error) {
        AUTO_FREE char *piece = NULL;
        error = session_read_symb(live->session, &piece);
        if (!piece)
            break;
        error = add_piece(live, piece);
        if (!error)
            error = show(live, false);
    }
    if (!error && session_wait_for_symb(live->session) != 0)
        error = error_new("cannot follow %s", live->name);
    return error;
}

struct error *live_top(struct session *session, const input_vector *inputs)
{
    const char *output = session->options->output ? session->options->output : "-";
    CLEANUP(live_deinit)
    struct live live = {
        .session = session,
        .name = inputs->items->name,
        .view.mode = session->options->mode,
    };
    struct error *error = destination_init(&live.destination, session, output);
    if (!error)
        error = follow(&live, inputs->items->path);
    if (!error && !live.has_match)
        error = TAKE(live.no_match);
    if (!error)
        error = show(&live, true);
    return error ? error : destination_commit(&live.destination);
}
