/*
 * symb turns what is new in the recording into a small index, which is added to the tables and
 * deleted. So a refresh costs the same however long the recording has run.
 */
#include "convert/live.h"

#include <math.h>

#include "convert/destination.h"
#include "convert/explain.h"
#include "formats/base/duration.h"
#include "formats/base/folder.h"
#include "formats/export/screen.h"
#include "formats/export/top.h"
#include "formats/raw/series.h"

/* How soon the column Now forgets. */
#define HALF_LIFE_NS (1.0 * NS_PER_S)

/* The cursor goes to the top left, and the screen is cleared. */
#define NEW_SCREEN "\033[H\033[J"

enum {
    RECHECK_MS = 100,
    /* rec opens the next file of a series as it closes the last. Without one, it has ended. */
    NEXT_FILE_MS = 2000,
    MODE_COUNT = MODE_TASK + 1,
};

struct live {
    struct session *session;
    const char *name;
    struct destination destination;
    struct keyboard *keyboard;

    /* By whether they show only own code, and by mode. Keys choose among them. */
    struct function_table tables[2][MODE_COUNT];
    bool only_own;
    bool is_paused;
    bool wants_to_quit;

    struct buffer title;
    struct top_view view;
    bool has_start;
    int64_t start_unix_ns;
    double recent_span_ns;
    bool has_match;
    struct error *no_match; /* Why the latest piece had nothing to select. */
};

static void live_deinit(struct live *live)
{
    janitor_watch_keyboard(live->session->janitor, NULL);
    keyboard_close(live->keyboard);
    destination_deinit(&live->destination);
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        function_table_deinit(&live->tables[false][mode]);
        function_table_deinit(&live->tables[true][mode]);
    }
    buffer_deinit(&live->title);
    error_free(live->no_match);
}

static bool offers_mode(const struct live *live, enum profile_mode mode)
{
    const struct options *options = live->session->options;
    if (mode == MODE_TASK)
        return live->tables[false][MODE_TASK].rows.count || options->mode == MODE_TASK;
    return !interner_count(&options->selection.tasks);
}

static enum profile_mode next_mode(const struct live *live)
{
    enum profile_mode mode = live->view.mode;
    do
        mode = (mode + 1) % MODE_COUNT;
    while (!offers_mode(live, mode));
    return mode;
}

static struct error *survey_piece(struct live *live, const char *path)
{
    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, live->name);
    if (error)
        return error;
    if (!live->has_start)
        live->start_unix_ns = index.recording.start_unix_ns;
    live->has_start = true;
    return survey_add(&live->session->survey, &index, false);
}

/* Moves the clock on to the end of a piece. */
static void take_progress(struct live *live, const struct loader *loader)
{
    const struct profile *profile = &loader->profile;
    live->has_match |= loader->census.selected_count > 0;
    if (loader->census.sample_count) {
        error_free(live->no_match);
        live->no_match = explain_selection(loader);
    }
    buffer_clear(&live->title);
    label_put_title(&live->title, profile);

    int64_t from_ns = MAX_OF(loader->options->selection.from_ns, 0);
    uint64_t span_ns = MAX_OF((uint64_t)MAX_OF(profile->until_ns - from_ns, 0), live->view.span_ns);
    double new_ns = (double)(span_ns - live->view.span_ns);
    double factor = exp2(-new_ns / HALF_LIFE_NS);
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        function_table_fade(&live->tables[false][mode], factor);
        function_table_fade(&live->tables[true][mode], factor);
    }
    live->recent_span_ns = live->recent_span_ns * factor + new_ns;
    live->view.span_ns = span_ns;
}

/* One load serves all the modes of threads. Tasks need another. */
static struct error *add_to_tables(struct live *live, const char *path, bool only_own,
                                   bool of_tasks)
{
    struct session *session = live->session;
    struct options options = *session->options;
    options.mode = of_tasks ? MODE_TASK : MODE_WALL;
    options.only_own = only_own;
    AUTO_LOADER struct loader loader;
    struct error *error = loader_init(&loader, &options, &session->survey, &session->progress);
    if (!error)
        error = input_load_index(path, live->name, &live->start_unix_ns, false, &loader);
    if (!error && only_own == session->options->only_own &&
        of_tasks == (session->options->mode == MODE_TASK))
        take_progress(live, &loader);
    for (size_t mode = 0; !error && mode < MODE_COUNT; mode++) {
        if (of_tasks == (mode == MODE_TASK) && (live->keyboard || mode == live->view.mode))
            error = function_table_add(&live->tables[only_own][mode], &loader.profile, mode);
    }
    return error;
}

static struct error *add_piece(struct live *live, const char *path)
{
    const struct options *options = live->session->options;
    struct error *error = survey_piece(live, path);
    /* What was asked for comes first, since it fades the tables. */
    for (int view = 0; !error && view < (live->keyboard ? 4 : 1); view++) {
        bool of_tasks = (options->mode == MODE_TASK) != (view >= 2);
        if (of_tasks || offers_mode(live, MODE_WALL))
            error = add_to_tables(live, path, options->only_own != (view % 2), of_tasks);
    }
    file_remove(path);
    return error;
}

/* On the row that is kept for the prompt, so without a newline. */
static void put_keys(struct live *live)
{
    static const char *const orders[] = {[ORDER_USUAL] = "now", "self", "total"};
    struct sink *sink = &live->destination.sink;
    AUTO_BUFFER struct buffer keys = {0};
    buffer_printf(&keys, "q quit  p %s  s sort: %s  o own code: %s  m mode: %s",
                  live->is_paused ? "resume" : "pause", orders[sink->order],
                  live->only_own ? "on" : "off", label_mode(live->view.mode));
    sink_style(sink, STYLE_FAINT);
    screen_put_fitted(sink, buffer_string(&keys), 1);
    sink_style(sink, STYLE_PLAIN);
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
    struct error *error =
        top_write_table(&live->tables[live->only_own][live->view.mode], &live->view, sink);
    if (live->keyboard && !is_last)
        put_keys(live);
    buffer_put_string(&sink->out, sink->rows || is_last ? "" : "\n");
    return error ? error : sink_finish(sink);
}

static struct error *obey(struct live *live, int key)
{
    struct sink *sink = &live->destination.sink;
    if (key == 'q')
        live->wants_to_quit = true;
    else if (key == 'p' || key == ' ')
        live->is_paused = !live->is_paused;
    else if (key == 's')
        sink->order = (sink->order + 1) % (ORDER_TOTAL + 1);
    else if (key == 'm')
        live->view.mode = next_mode(live);
    else if (key == 'o')
        live->only_own = !live->only_own;
    else
        return NULL;
    return show(live, false);
}

/* Obeys keys until symb has something to say, or the user quits. */
static struct error *wait_for_symb(struct live *live)
{
    struct error *error = NULL;
    while (!error && live->keyboard && !live->wants_to_quit && !session_has_line(live->session)) {
        int key = keyboard_wait(live->keyboard, live->session->symb.output_fd, RECHECK_MS);
        if (key == KEYBOARD_PIPE_READY)
            break;
        error = obey(live, key);
    }
    return error;
}

static struct error *follow_file(struct live *live, const char *raw)
{
    const char *folder;
    struct error *error = session_scratch_folder(live->session, &folder);
    const char *arguments[] = {"--no-source", "--follow", folder, "--", raw, NULL};
    if (!error)
        error = session_start_symb(live->session, arguments, false);
    while (!error && !(error = wait_for_symb(live)) && !live->wants_to_quit) {
        AUTO_FREE char *piece = NULL;
        error = session_read_symb(live->session, &piece);
        if (!piece)
            break;
        error = add_piece(live, piece);
        if (!error && !live->is_paused)
            error = show(live, false);
    }
    if (!error && !live->wants_to_quit && session_wait_for_symb(live->session) != 0)
        error = error_new("cannot follow %s", live->name);
    return error;
}

/* Replaces *file by the first that comes after it, or sets its number to 0 if none appears. */
static struct error *wait_for_next_file(struct live *live, const char *pattern,
                                        struct series_file *file)
{
    struct error *error = NULL;
    uint64_t deadline_ms = process_clock_ms() + NEXT_FILE_MS;
    while (!error && !live->wants_to_quit && process_clock_ms() < deadline_ms) {
        AUTO_VECTOR series_files files = {0};
        error = series_list(pattern, &files);
        vector_for_each (next, &files) {
            if (next->number > file->number) {
                *file = *next;
                return error;
            }
        }
        if (!error && live->keyboard)
            error = obey(live, keyboard_wait(live->keyboard, -1, RECHECK_MS));
        else
            process_sleep(RECHECK_MS * NS_PER_MS);
    }
    file->number = 0;
    return error;
}

/* A series is followed from its newest file on. */
static struct error *follow(struct live *live, const char *input)
{
    AUTO_VECTOR series_files files = {0};
    bool is_one_file = strcmp(input, "-") == 0 || path_exists(input);
    struct error *error = is_one_file ? NULL : series_list(input, &files);
    if (error || files.count == 0)
        return error ? error : follow_file(live, input);
    AUTO_BUFFER struct buffer path = {0};
    for (struct series_file file = files.items[files.count - 1]; !error && file.number;) {
        error = follow_file(live, series_path(&path, input, file));
        /* It was finished, and so renamed, before symb could open it. */
        if (error && file.is_unfinished && !path_exists(buffer_string(&path))) {
            error_free(TAKE(error));
            file.is_unfinished = false;
        } else if (!error) {
            error = wait_for_next_file(live, input, &file);
        }
    }
    return error;
}

struct error *live_top(struct session *session, const input_vector *inputs)
{
    const struct options *options = session->options;
    CLEANUP(live_deinit)
    struct live live = {
        .session = session,
        .name = inputs->items->name,
        .only_own = options->only_own,
        .view.mode = options->mode,
    };
    struct error *error =
        destination_init(&live.destination, session, options->output ? options->output : "-");
    if (!error && live.destination.sink.rows)
        live.keyboard = keyboard_open();
    janitor_watch_keyboard(session->janitor, live.keyboard);
    if (!error)
        error = follow(&live, inputs->items->path);
    if (!error && !live.has_match)
        error = TAKE(live.no_match);
    if (!error)
        error = show(&live, true);
    return error ? error : destination_commit(&live.destination);
}
