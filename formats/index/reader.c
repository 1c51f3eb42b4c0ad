#include "formats/index/reader.h"

#include "formats/base/file.h"
#include "formats/index/table_reader.h"

static void take_own_id(struct row *row, size_t expected)
{
    take_between(row, (int64_t)expected, MIN_OF((int64_t)expected, INT32_MAX));
}

static uint32_t take_line(struct row *row)
{
    int64_t line = take_integer(row);
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static bool read_recording(struct row *row)
{
    struct index_recording *recording = &row->index->recording;
    recording->id = take_text(row);
    recording->host = take_text(row);
    recording->command = take_text(row);
    recording->raw_bytes = (uint64_t)take_integer(row);
    recording->start_unix_ns = take_between(row, 0, INT64_MAX - 4 * INDEX_MAX_NS);
    recording->duration_ns = take_between(row, 0, INDEX_MAX_NS);
    recording->period_ns = take_between(row, 1, INDEX_MAX_NS);
    return true;
}

static bool read_warning(struct row *row)
{
    uint32_t message = take_text(row);
    return vector_append(&row->index->warnings, message);
}

static bool read_process(struct row *row)
{
    struct index_process process;
    take_own_id(row, row->index->processes.count);
    process.pid = (uint32_t)take_integer(row);
    process.command = take_text(row);
    process.python_version = take_text(row);
    return vector_append(&row->index->processes, process);
}

static bool read_thread(struct row *row)
{
    struct index_thread thread = {0};
    take_own_id(row, row->index->threads.count);
    thread.process = take_reference(row, row->index->processes.count);
    thread.tid = (uint32_t)take_integer(row);
    thread.name = take_text(row);
    return vector_append(&row->index->threads, thread);
}

/* One from a later release is unknown. */
static enum wait_cause take_cause(struct row *row)
{
    const char *name = (const char *)sqlite3_column_text(row->statement, row->column++);
    for (enum wait_cause cause = 0; name && cause < CAUSE_COUNT; cause++) {
        if (strcmp(name, wait_cause_name(cause)) == 0)
            return cause;
    }
    return CAUSE_UNKNOWN;
}

static bool read_wait(struct row *row)
{
    struct index *index = row->index;
    struct index_wait *wait = &index->threads.items[take_reference(row, index->threads.count)].wait;
    index->is_snapshot = wait->is_there = true;
    wait->cause = take_cause(row);
    wait->object = take_text(row);
    wait->has_timeout = take_integer(row) != 0;
    wait->is_lasting = take_integer(row) != 0;
    wait->holder_pid = (uint32_t)take_integer(row);
    wait->holder_tid = (uint32_t)take_integer(row);
    return true;
}

static bool read_variable(struct row *row)
{
    struct index *index = row->index;
    struct index_wait *wait = &index->threads.items[take_reference(row, index->threads.count)].wait;
    if (wait->variable_count == 0)
        wait->first_variable = (uint32_t)index->variables.count;
    if (wait->first_variable + wait->variable_count++ != index->variables.count)
        row_reject(row);
    struct index_variable variable;
    variable.height = (uint32_t)take_integer(row);
    variable.name = take_text(row);
    variable.value = take_text(row);
    return vector_append(&index->variables, variable);
}

static bool read_module(struct row *row)
{
    struct index_module module;
    take_own_id(row, row->index->modules.count);
    module.path = take_text(row);
    module.build_id = take_text(row);
    module.is_interpreter = take_integer(row) != 0;
    module.is_executable = take_integer(row) != 0;
    module.start_address = (uint64_t)take_integer(row);
    module.end_address = (uint64_t)take_integer(row);
    module.file_offset = (uint64_t)take_integer(row);
    return vector_append(&row->index->modules, module);
}

/* A kind from a later release is shown as native code. */
static enum function_kind take_function_kind(struct row *row)
{
    const char *name = (const char *)sqlite3_column_text(row->statement, row->column++);
    for (size_t kind = 0; name && kind < FUNCTION_KIND_COUNT; kind++) {
        if (strcmp(name, function_kind_name((enum function_kind)kind)) == 0)
            return (enum function_kind)kind;
    }
    return FUNCTION_NATIVE;
}

static bool read_python_file(struct row *row)
{
    if (take_function_kind(row) != FUNCTION_PYTHON)
        return true;
    uint32_t file = take_text(row);
    return vector_append(&row->index->python_files, file);
}

static bool read_function(struct row *row)
{
    struct index_function function;
    take_own_id(row, row->index->functions.count);
    function.kind = take_function_kind(row);
    function.name = take_text(row);
    function.system_name = take_text(row);
    function.file = take_text(row);
    function.first_line = take_line(row);
    function.module = take_optional_reference(row, row->index->modules.count);
    return vector_append(&row->index->functions, function);
}

static bool read_location(struct row *row)
{
    take_own_id(row, row->index->locations.count);
    struct index_location location = {.address = (uint64_t)take_integer(row)};
    location.is_part = take_integer(row) != 0;
    return vector_append(&row->index->locations, location);
}

static bool read_python_location(struct row *row)
{
    struct index *index = row->index;
    uint32_t location = take_reference(row, index->locations.count);
    index->locations.items[location].instruction =
        take_integer(row) ? INSTRUCTION_NATIVE_CALL : INSTRUCTION_PYTHON;
    return true;
}

static bool read_frame(struct row *row)
{
    struct index *index = row->index;
    struct index_location *location =
        &index->locations.items[take_reference(row, index->locations.count)];
    if (location->frame_count == 0)
        location->first_frame = (uint32_t)index->frames.count;
    if (location->first_frame + location->frame_count != index->frames.count)
        row_reject(row);
    take_own_id(row, location->frame_count++);
    struct index_frame frame;
    frame.function = take_reference(row, index->functions.count);
    frame.file = take_text(row);
    frame.line = take_line(row);
    return vector_append(&index->frames, frame);
}

static bool read_stack(struct row *row)
{
    struct index *index = row->index;
    struct index_stack stack;
    take_own_id(row, index->stacks.count);
    stack.parent = take_optional_reference(row, index->stacks.count);
    stack.location = take_reference(row, index->locations.count);
    if (index->locations.items[stack.location].frame_count == 0)
        row_reject(row);
    return vector_append(&index->stacks, stack);
}

static bool read_tag(struct row *row)
{
    struct index *index = row->index;
    uint64_t *position =
        map_slot(&index->tag_set_positions, (uint64_t)take_between(row, 1, INT64_MAX));
    if (!position)
        return false;
    if (*position == 0) {
        *position = index->tag_sets.count;
        struct index_tag_set set = {.first_tag = (uint32_t)index->tags.count};
        if (!vector_append(&index->tag_sets, set))
            return false;
    }
    index->tag_sets.items[*position].tag_count++;
    struct index_tag tag;
    tag.key = take_text(row);
    tag.value = take_text(row);
    return vector_append(&index->tags, tag);
}

/* One from a later release still keeps the text back. */
static enum source_problem take_source_problem(struct row *row)
{
    const char *name = (const char *)sqlite3_column_text(row->statement, row->column++);
    for (enum source_problem problem = 0; problem < SOURCE_PROBLEM_COUNT; problem++) {
        if (strcmp(name ? name : "", source_problem_words(problem).name) == 0)
            return problem;
    }
    return SOURCE_PROBLEM_UNPROVEN;
}

static bool read_source_file(struct row *row)
{
    struct index_source_file file = {0};
    take_own_id(row, row->index->source_files.count);
    file.file = take_text(row);
    file.path = take_text(row);
    file.is_python = take_integer(row) != 0;
    file.problem = take_source_problem(row);
    file.found_path = take_text(row);
    file.proof = take_text(row);
    return vector_append(&row->index->source_files, file);
}

static bool read_source_line(struct row *row)
{
    struct index *index = row->index;
    struct index_source_file *file =
        &index->source_files.items[take_reference(row, index->source_files.count)];
    if (file->line_count == 0)
        file->first_line = (uint32_t)index->source_line_numbers.count;
    if (file->first_line + file->line_count++ != index->source_line_numbers.count)
        row_reject(row);
    uint32_t number = (uint32_t)take_between(row, 1, INT32_MAX);
    uint32_t text = take_text(row);
    return vector_append(&index->source_line_numbers, number) &&
           vector_append(&index->source_line_texts, text);
}

static bool read_task(struct row *row)
{
    struct index_task task;
    take_own_id(row, row->index->tasks.count);
    task.thread = take_reference(row, row->index->threads.count);
    task.name = take_text(row);
    task.awaiter = take_optional_reference(row, INT32_MAX);
    return vector_append(&row->index->tasks, task);
}

static bool read_task_sample(struct row *row)
{
    const struct index *index = row->index;
    struct index_sample sample = {.task = take_reference(row, index->tasks.count)};
    sample.thread = index->tasks.items[sample.task].thread;
    sample.time_ns = take_between(row, -INDEX_MAX_NS, INDEX_MAX_NS);
    sample.wall_ns = take_between(row, 0, INDEX_MAX_NS);
    sample.state = (uint32_t)take_integer(row);
    sample.stack = take_reference(row, index->stacks.count);
    sample.tag_set = take_tag_set(row);
    sample.awaiter = take_optional_reference(row, index->tasks.count);
    if (!row->bad_column)
        row->error = row->visit(row->context, &sample);
    return true;
}

static bool read_sample(struct row *row)
{
    const struct index *index = row->index;
    struct index_sample sample = {0};
    sample.thread = take_reference(row, index->threads.count);
    sample.time_ns = take_between(row, -INDEX_MAX_NS, INDEX_MAX_NS);
    sample.wall_ns = take_between(row, 0, INDEX_MAX_NS);
    sample.cpu_ns = take_between(row, 0, INDEX_MAX_NS);
    sample.state = (uint32_t)take_integer(row);
    sample.stack = take_reference(row, index->stacks.count);
    sample.tag_set = take_tag_set(row);
    if (!row->bad_column)
        row->error = row->visit(row->context, &sample);
    return true;
}

void index_readers_set_up(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct error *index_init(struct index *index, const char *path, const char *name)
{
    static const struct table recording = {
        "recording", "id, host, command, raw_bytes, start_unix_ns, duration_ns, period_ns", "rowid",
        read_recording};
    *index = (struct index){.name = name};
    if (interner_add_string(&index->strings, "") == INTERNER_NONE)
        return error_no_memory();
    AUTO_CLOSE int fd = -1;
    struct error *error = file_open_regular(path, &fd, &index->file_size);
    if (!error)
        error = untrusted_open(path, name, &index->database);
    if (!error)
        error = table_read(&recording, (struct row){.index = index});
    if (!error && index->recording.period_ns == 0)
        error = error_new("%s is damaged: table recording is empty", name);
    return error;
}

void index_deinit(struct index *index)
{
    sqlite3_close(TAKE(index->database));
    interner_deinit(&index->strings);
    buffer_deinit(&index->text);
    vector_deinit(&index->python_files);
    vector_deinit(&index->warnings);
    vector_deinit(&index->processes);
    vector_deinit(&index->threads);
    vector_deinit(&index->tasks);
    vector_deinit(&index->variables);
    vector_deinit(&index->modules);
    vector_deinit(&index->functions);
    vector_deinit(&index->locations);
    vector_deinit(&index->frames);
    vector_deinit(&index->stacks);
    vector_deinit(&index->tags);
    vector_deinit(&index->tag_sets);
    map_deinit(&index->tag_set_positions);
    vector_deinit(&index->source_files);
    vector_deinit(&index->source_line_numbers);
    vector_deinit(&index->source_line_texts);
}

struct error *index_load_python_files(struct index *index)
{
    static const struct table files = {"functions", "kind, file", "id", read_python_file};
    return index->python_files.count ? NULL : table_read(&files, (struct row){.index = index});
}

struct error *index_load_source_files(struct index *index)
{
    static const struct table files = {"source_files",
                                       "id, file, path, is_python, problem, found_path, proof",
                                       "id", read_source_file};
    return vector_resize(&index->source_files, 1)
               ? table_read_optional(&files, (struct row){.index = index})
               : error_no_memory();
}

struct error *index_load(struct index *index)
{
    static const struct table tables[] = {
        {"warnings", "message", "rowid", read_warning},
        {"processes", "id, pid, command, python_version", "id", read_process},
        {"threads", "id, process_id, tid, name", "id", read_thread},
        {"modules",
         "id, path, build_id, is_interpreter, is_executable, start_address, end_address, "
         "file_offset",
         "id", read_module},
        {"functions", "id, kind, name, system_name, file, first_line, module_id", "id",
         read_function},
        {"locations", "id, address, is_part", "id", read_location},
        {"frames", "location_id, depth, function_id, file, line", "location_id, depth", read_frame},
        {"stacks", "id, parent_id, location_id", "id", read_stack},
        {"tags", "tag_set_id, key, value", "tag_set_id, key", read_tag},
    };
    static const struct table python_locations = {"python_locations", "location_id, calls_native",
                                                  "location_id", read_python_location};
    static const struct table waits = {
        "waits", "thread_id, cause, object, has_timeout, is_lasting, holder_pid, holder_tid",
        "thread_id", read_wait};
    static const struct table variables = {"variables", "thread_id, height, name, value", "rowid",
                                           read_variable};
    static const struct table source_lines = {"source_lines", "file_id, line, text",
                                              "file_id, line", read_source_line};
    if (!vector_resize(&index->processes, 1) || !vector_resize(&index->threads, 1) ||
        !vector_resize(&index->modules, 1) || !vector_resize(&index->functions, 1) ||
        !vector_resize(&index->locations, 1) || !vector_resize(&index->stacks, 1) ||
        !vector_resize(&index->tag_sets, 1))
        return error_no_memory();
    struct error *error = NULL;
    for (size_t i = 0; !error && i < ARRAY_COUNT(tables); i++)
        error = table_read(&tables[i], (struct row){.index = index});
    if (!error)
        error = table_read_optional(&python_locations, (struct row){.index = index});
    if (!error)
        error = table_read_optional(&waits, (struct row){.index = index});
    if (!error)
        error = table_read_optional(&variables, (struct row){.index = index});
    if (!error)
        error = index_load_source_files(index);
    return error ? error : table_read_optional(&source_lines, (struct row){.index = index});
}

struct error *index_visit_samples(struct index *index, index_sample_visitor *visit, void *context)
{
    static const struct table samples = {
        "samples", "thread_id, time_ns, wall_ns, cpu_ns, state, stack_id, tag_set_id", "rowid",
        read_sample};
    return table_read(&samples, (struct row){.index = index, .visit = visit, .context = context});
}

struct error *index_load_tasks(struct index *index)
{
    static const struct table tasks = {"tasks", "id, thread_id, name, awaiter_id", "id", read_task};
    struct error *error = vector_resize(&index->tasks, 1)
                              ? table_read_optional(&tasks, (struct row){.index = index})
                              : error_no_memory();
    vector_for_each (task, &index->tasks) {
        if (!error && task->awaiter >= index->tasks.count)
            error = error_new("%s is damaged: table tasks has a bad awaiter_id", index->name);
    }
    return error;
}

struct error *index_visit_task_samples(struct index *index, index_sample_visitor *visit,
                                       void *context)
{
    static const struct table samples = {
        "task_samples", "task_id, time_ns, wall_ns, state, stack_id, tag_set_id, awaiter_id",
        "rowid", read_task_sample};
    struct row row = {.index = index, .visit = visit, .context = context};
    return index->tasks.count > 1 ? table_read(&samples, row) : NULL;
}
