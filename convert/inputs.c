#include "convert/inputs.h"

#include <errno.h>
#include <inttypes.h>

#include "convert/identity.h"
#include "convert/read_ahead.h"
#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/hash.h"
#include "formats/base/job.h"
#include "formats/base/message.h"
#include "formats/base/text.h"
#include "formats/base/user.h"
#include "formats/raw/chunk.h"
#include "formats/raw/overwrite.h"
#include "formats/raw/series.h"

#define DEFAULT_RAW "run.raw"
#define DEFAULT_INDEX "run.symraw"
#define NO_START INT64_MAX

enum {
    COPY_SIZE = 64 * 1024
};

static bool add_input(input_vector *inputs, const char *path, bool is_base)
{
    struct input input = {
        .name = strcmp(path, "-") == 0 ? "standard input" : path,
        .is_base = is_base,
        .position = inputs->count,
    };
    return vector_append(inputs, input) && (inputs->items[input.position].path = strdup(path));
}

static struct error *check_output(const input_vector *inputs, const char *path)
{
    vector_for_each (input, inputs) {
        if (file_is_same(path, input->path))
            return error_new("will not write over the input %s: choose another --output", path);
    }
    return NULL;
}

struct error *inputs_find(const struct options *options, input_vector *inputs_ret)
{
    bool ok = true;
    if (options->inputs.count == 0) {
        const char *index = options->symbols ? options->symbols : DEFAULT_INDEX;
        bool has_raw = options->follow || path_exists(DEFAULT_RAW);
        if (!has_raw && !path_exists(index))
            return error_new("there is no " DEFAULT_RAW " or %s here: name an input, or record one "
                             "with: rec -- python app.py",
                             index);
        ok = add_input(inputs_ret, has_raw ? DEFAULT_RAW : index, false);
    }
    vector_for_each (path, &options->inputs)
        ok = ok && add_input(inputs_ret, *path, false);
    vector_for_each (path, &options->bases)
        ok = ok && add_input(inputs_ret, *path, true);
    if (!ok)
        return error_no_memory();
    return options->output ? check_output(inputs_ret, options->output) : NULL;
}

static void input_deinit(struct input *input)
{
    free(input->path);
    free(input->recording_id);
    free(input->index_path);
}

void inputs_deinit(input_vector *inputs)
{
    vector_for_each (input, inputs)
        input_deinit(input);
    vector_deinit(inputs);
}

char *input_path_with_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(text_base_name(path), '.');
    bool is_ours = dot && (strcmp(dot, ".raw") == 0 || strcmp(dot, ".symraw") == 0);
    return text_format("%.*s%s", (int)(is_ours ? (size_t)(dot - path) : strlen(path)), path,
                       suffix);
}

/* What sudo was needed for stays readable while conv acts as the invoking user. */
static struct error *open_with_all_rights(const char *path, int *fd_ret)
{
    bool was_invoker = user_act_as_root();
    struct error *error = file_open_input(path, fd_ret);
    struct error *switch_error = was_invoker ? user_act_as_invoker() : NULL;
    if (!switch_error)
        return error;
    error_free(error);
    return switch_error;
}

/* A pipe may give too few bytes at first to tell by. */
static bool may_be_ours(const char *start, size_t size)
{
    return size < RAW_HEADER_SIZE || content_of(start, size) != CONTENT_OTHER;
}

static struct error *copy_to_scratch(struct input *input, struct session *session)
{
    AUTO_CLOSE int fd = -1;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *block = malloc(COPY_SIZE);
    CLEANUP(pending_file_deinit) struct pending_file copy = {0};
    struct error *error = block ? open_with_all_rights(input->path, &fd) : error_no_memory();
    if (!error)
        error = session_scratch_path(session, &path);
    if (!error)
        error = pending_file_init(&copy, path, true);
    bool is_first = true;
    for (size_t count = 1; !error && count;) {
        error = file_read_some(fd, input->name, block, COPY_SIZE, &count);
        /* A device such as /dev/zero would otherwise fill the disk. */
        if (!error && is_first && count && !may_be_ours(block, count))
            error = error_new("%s is not a rawprof recording or index", input->name);
        if (!error)
            error = file_write_all(copy.fd, path, block, count);
        is_first = false;
    }
    if (error)
        return error;
    free(input->path);
    input->path = TAKE(path);
    return pending_file_commit(&copy);
}

static struct error *identify(struct input *input, struct session *session)
{
    struct identity identity = {0};
    bool is_stream = strcmp(input->path, "-") == 0 || path_is_stream(input->path);
    struct error *error = is_stream ? NULL : identity_read(input->path, input->name, &identity);
    if (is_stream || (error && error->system_error == EACCES)) {
        error_free(error);
        error = copy_to_scratch(input, session);
        if (!error)
            error = identity_read(input->path, input->name, &identity);
    }
    input->recording_id = identity.recording_id;
    input->raw_bytes = identity.size;
    return error;
}

static bool index_matches(const char *path, const struct input *raw)
{
    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, path);
    bool matches = !error && index.recording.raw_bytes == raw->raw_bytes &&
                   strcmp(index_text(&index, index.recording.id), raw->recording_id) == 0;
    error_free(error);
    return matches;
}

/* Whether it was made with --no-source, and the output would show source. */
static bool index_lacks_source(const char *path, const struct options *options)
{
    if (options->no_source || !(options->format->traits & FORMAT_SOURCE))
        return false;
    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, path);
    error_free(error ? error : index_load_source_files(&index));
    return index.source_files.count > 1 &&
           index.source_files.items[1].problem == SOURCE_PROBLEM_OMITTED;
}

static struct error *use_named_index(struct input *input, struct session *session)
{
    const char *path = session->options->symbols;
    if (!input->recording_id && !file_is_same(path, input->path))
        return error_new("--symbols goes with a raw file, and %s is an index", input->name);
    input->index_path = strdup(path);
    if (!input->index_path || !input->recording_id)
        return input->index_path ? NULL : error_no_memory();
    if (!path_exists(path))
        return session_make_index(session, input->path, path);

    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, path);
    if (error)
        return error;
    if (strcmp(index_text(&index, index.recording.id), input->recording_id) != 0)
        return error_new("%s was made from another recording than %s: run symb again", path,
                         input->name);
    if (index.recording.raw_bytes != input->raw_bytes)
        message_print(TOOL,
                      "warning: %s covers %" PRIu64 " bytes, but %s has %" PRIu64
                      ": run symb again to catch up",
                      path, index.recording.raw_bytes, input->name, input->raw_bytes);
    return NULL;
}

/* As in `conv --base run.symraw run.raw`, after recording again. */
static bool holds_an_input(const char *path, const struct input *raw, const input_vector *inputs)
{
    if (!path_exists(path))
        return false;
    vector_for_each (input, inputs) {
        if ((input == raw || !input->recording_id) && file_is_same(path, input->path))
            return true;
    }
    return false;
}

/* What the steps over all inputs share. */
struct resolving {
    input_vector *inputs;
    struct session *session;
};

/* Runs on any thread. Leaves index_path null when out of memory. */
static void find_need(void *context, size_t item)
{
    const struct resolving *resolving = context;
    const struct options *options = resolving->session->options;
    struct input *input = &resolving->inputs->items[item];
    if (input->index_path || input->is_skipped)
        return;
    input->index_path =
        input->recording_id ? input_path_with_suffix(input->path, ".symraw") : strdup(input->path);
    if (!input->index_path || !input->recording_id)
        return;
    bool matches = index_matches(input->index_path, input);
    /* Such an index may be meant for others, so it stays as it is. */
    bool lacks_source = matches && index_lacks_source(input->index_path, options);
    /* More places to search may find symbols that the index lacks. */
    if (matches && !lacks_source && options->symb_arguments.count == 0)
        return;
    /* The index of a file that is about to be renamed would be left over. */
    bool may_be_beside = !lacks_source && !series_is_unfinished(input->path) &&
                         !holds_an_input(input->index_path, input, resolving->inputs);
    input->need = may_be_beside ? NEEDS_INDEX_BESIDE : NEEDS_SCRATCH_INDEX;
}

static int compare_inputs(const void *first, const void *second)
{
    const struct input *a = first;
    const struct input *b = second;
    if (a->is_base != b->is_base)
        return a->is_base - b->is_base;
    if (a->start_unix_ns != b->start_unix_ns)
        return a->start_unix_ns < b->start_unix_ns ? -1 : 1;
    int order = strcmp(a->index_path, b->index_path);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* `conv run.*` names a raw file and its index, which count once. Copies count each. */
static void find_repeats(input_vector *inputs)
{
    bool has_warned = false;
    for (size_t i = 1; i < inputs->count; i++) {
        struct input *input = &inputs->items[i];
        const struct input *previous = input - 1;
        if (previous->is_base != input->is_base || previous->id_hash != input->id_hash ||
            previous->start_unix_ns != input->start_unix_ns)
            continue;
        input->is_repeat = !previous->recording_id != !input->recording_id &&
                           file_is_same(previous->index_path, input->index_path);
        if (input->is_repeat || has_warned || input->start_unix_ns == NO_START)
            continue;
        message_print(TOOL, "warning: %s and %s hold the same recording, and both are counted",
                      previous->name, input->name);
        has_warned = true;
    }
}

/* Whether another of the inputs, or of the bases if it is one, may yet be of use. */
static bool has_alternative(const input_vector *inputs, const struct input *input)
{
    vector_for_each (other, inputs) {
        if (other != input && other->is_base == input->is_base && !other->is_skipped &&
            !other->is_repeat)
            return true;
    }
    return false;
}

/* One bad file among many is only a warning. Returns the error if it must end the run. */
static struct error *skip_if_bad(input_vector *inputs, struct input *input, struct error *error,
                                 struct progress *progress)
{
    if (!error || error->system_error == ENOMEM || !has_alternative(inputs, input))
        return error;
    progress_clear(progress);
    message_report(TOOL, error_wrap(error, "warning: skipping a file"));
    input->is_skipped = true;
    return NULL;
}

static void remove_skipped(input_vector *inputs)
{
    size_t kept = 0;
    vector_for_each (input, inputs) {
        if (input->is_skipped)
            input_deinit(input);
        else
            inputs->items[kept++] = *input;
    }
    inputs->count = kept;
}

static struct error *gather_requests(input_vector *inputs, struct session *session,
                                     enum input_need need, struct index_request *requests,
                                     size_t *count_ret)
{
    *count_ret = 0;
    vector_for_each (input, inputs) {
        if (input->need != need)
            continue;
        if (need == NEEDS_SCRATCH_INDEX) {
            free(TAKE(input->index_path));
            struct error *error = session_scratch_path(session, &input->index_path);
            if (error)
                return error;
        }
        requests[(*count_ret)++] =
            (struct index_request){.raw = input->path, .index = input->index_path};
    }
    return NULL;
}

static struct error *make_indexes(input_vector *inputs, struct session *session,
                                  enum input_need need)
{
    AUTO_FREE struct index_request *requests = calloc(inputs->count, sizeof(*requests));
    size_t count = 0;
    struct error *error =
        requests ? gather_requests(inputs, session, need, requests, &count) : error_no_memory();
    if (!error)
        error = session_make_indexes(session, requests, count);
    struct input *input = inputs->items;
    for (size_t i = 0; i < count; i++, input++) {
        while (input->need != need)
            input++;
        /* The folder may be read-only or full, or the name taken by something else. */
        bool tries_again =
            requests[i].error && need == NEEDS_INDEX_BESIDE && !requests[i].ended_symb;
        input->need = tries_again ? NEEDS_SCRATCH_INDEX : NEEDS_NOTHING;
        if (error || tries_again)
            error_free(requests[i].error);
        else
            error = skip_if_bad(inputs, input, requests[i].error, &session->progress);
    }
    return error;
}

static struct error *find_indexes(input_vector *inputs, struct session *session)
{
    struct error *error = NULL;
    vector_for_each (input, inputs) {
        if (!error && session->options->symbols && !input->is_base)
            error = skip_if_bad(inputs, input, use_named_index(input, session), &session->progress);
    }
    if (error)
        return error;
    job_for_each(inputs->count, job_core_count(), find_need, &(struct resolving){inputs, session});
    vector_for_each (input, inputs) {
        if (!input->index_path && !input->is_skipped)
            return error_no_memory();
    }
    error = make_indexes(inputs, session, NEEDS_INDEX_BESIDE);
    return error ? error : make_indexes(inputs, session, NEEDS_SCRATCH_INDEX);
}

static struct error *read_for_survey(void *context, size_t item, struct index *index)
{
    const struct resolving *resolving = context;
    const struct input *input = &resolving->inputs->items[item];
    struct error *error = index_init(index, input->index_path, input->name);
    return error ? error : index_load_python_files(index);
}

/* Learns what has to be known of every input before the first is loaded. */
static struct error *survey_input(void *context, size_t item, struct index *index,
                                  struct error *error)
{
    const struct resolving *resolving = context;
    struct session *session = resolving->session;
    struct input *input = &resolving->inputs->items[item];
    progress_show(&session->progress, "opening input %zu of %zu", item + 1,
                  resolving->inputs->count);
    if (error)
        return skip_if_bad(resolving->inputs, input, error, &session->progress);
    const char *id = index_text(index, index->recording.id);
    input->id_hash = hash_bytes(0, id, strlen(id));
    /* A recording whose header was damaged has no start, and must not become the earliest. */
    input->start_unix_ns =
        index->recording.start_unix_ns ? index->recording.start_unix_ns : NO_START;
    return survey_add(&session->survey, index, input->is_base);
}

struct error *inputs_resolve(input_vector *inputs, struct session *session)
{
    struct error *error = NULL;
    for (size_t i = 0; !error && i < inputs->count; i++) {
        error = identify(&inputs->items[i], session);
        /* A name that leads nowhere is a slip of the user's rather than a bad file. */
        if (error && error->system_error != ENOENT)
            error = skip_if_bad(inputs, &inputs->items[i], error, &session->progress);
    }
    remove_skipped(inputs);
    if (!error)
        error = find_indexes(inputs, session);
    remove_skipped(inputs);
    struct resolving resolving = {inputs, session};
    if (!error)
        error = read_ahead(inputs->count,
                           (struct index_consumer){read_for_survey, survey_input, &resolving});
    progress_clear(&session->progress);
    if (error)
        return error;
    remove_skipped(inputs);
    vector_sort(inputs, compare_inputs);
    find_repeats(inputs);
    return NULL;
}

static struct error *read_index(struct index *index, const char *path, const char *name)
{
    struct error *error = index_init(index, path, name);
    return error ? error : index_load(index);
}

static struct error *add_index(struct index *index, const char *name, const int64_t *start_unix_ns,
                               bool is_base, struct loader *loader)
{
    vector_for_each (warning, &index->warnings)
        message_print(TOOL, "warning: %s: %s", name, index_text(index, *warning));
    int64_t own_start = index->recording.start_unix_ns;
    return loader_add(loader, index, start_unix_ns ? MIN_OF(*start_unix_ns, own_start) : own_start,
                      is_base);
}

struct error *input_load_index(const char *path, const char *name, const int64_t *start_unix_ns,
                               bool is_base, struct loader *loader)
{
    AUTO_INDEX struct index index;
    struct error *error = read_index(&index, path, name);
    return error ? error : add_index(&index, name, start_unix_ns, is_base, loader);
}

struct loading {
    input_vector *inputs;
    struct loader *loader;
    const struct input *earliest; /* Of the inputs, and later of the bases. */
};

static struct error *read_input(void *context, size_t item, struct index *index)
{
    const struct loading *loading = context;
    const struct input *input = &loading->inputs->items[item];
    return input->is_repeat ? NULL : read_index(index, input->index_path, input->name);
}

static struct error *add_input_index(void *context, size_t item, struct index *index,
                                     struct error *error)
{
    struct loading *loading = context;
    struct input *input = &loading->inputs->items[item];
    if (input->is_base != loading->earliest->is_base)
        loading->earliest = input;
    /* Once some of its samples are in the profile, a file can no longer be left out. */
    if (error || input->is_repeat)
        return skip_if_bad(loading->inputs, input, error, loading->loader->progress);
    return add_index(index, input->name, &loading->earliest->start_unix_ns, input->is_base,
                     loading->loader);
}

struct error *inputs_load(input_vector *inputs, struct loader *loader)
{
    struct loading loading = {inputs, loader, inputs->items};
    struct error *error =
        read_ahead(inputs->count, (struct index_consumer){read_input, add_input_index, &loading});
    return error ? error : loader_finish(loader);
}
