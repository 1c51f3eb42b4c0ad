#include "symbolizer/source/source_file.h"

#include <inttypes.h>

#include "formats/base/folder.h"
#include "formats/base/text.h"
#include "symbolizer/system.h"

void source_file_deinit(struct source_file *file)
{
    buffer_deinit(&file->path);
    buffer_deinit(&file->found);
    source_text_deinit(&file->text);
    vector_deinit(&file->range_ends);
}

struct attempt {
    struct source_file *file;
    source_judge *judge; /* Null takes any text. */
    const void *context;
    enum source_problem problem;
};

static bool try_path(void *context, const char *path)
{
    struct attempt *attempt = context;
    struct source_file *file = attempt->file;
    if (file->output->bytes_read > SOURCE_MAX_TOTAL_BYTES) {
        attempt->problem = SOURCE_PROBLEM_LIMIT;
        return true;
    }
    if (!source_text_read(&file->text, path))
        return false;
    file->output->bytes_read += file->text.bytes.size;
    if (attempt->judge && !attempt->judge(attempt->context, &file->text)) {
        attempt->problem = SOURCE_PROBLEM_CHANGED;
        return false;
    }
    bool is_split = source_text_split(&file->text, file->is_python);
    attempt->problem = is_split ? SOURCE_PROBLEM_NONE : SOURCE_PROBLEM_ENCODING;
    file->output->failed |= !vector_resize(&file->range_ends, file->text.starts.count + 1);
    AUTO_FREE char *real = path_absolute(path);
    buffer_put_string(&file->found, real ? real : "");
    return true;
}

enum source_problem source_file_read(struct source_file *file)
{
    struct attempt attempt = {.file = file, .problem = SOURCE_PROBLEM_MOVED};
    try_path(&attempt, buffer_string(&file->path));
    return attempt.problem;
}

enum source_problem source_file_find(struct source_file *file, uint32_t pid, source_judge *judge,
                                     const void *context)
{
    struct attempt attempt = {file, judge, context, SOURCE_PROBLEM_MISSING};
    const char *path = buffer_string(&file->path);
    if (!search_source_file(file->output->paths, path, try_path, &attempt) && pid) {
        AUTO_FREE char *within = text_format("/proc/%" PRIu32 "/root%s", pid, path);
        if (within)
            try_path(&attempt, within);
    }
    return attempt.problem;
}

void source_file_keep(struct source_file *file, uint32_t first, uint32_t last)
{
    if (first && first < file->range_ends.count)
        file->range_ends.items[first] = MAX_OF(file->range_ends.items[first], last);
}

void source_file_write(struct source_file *file, enum source_problem problem)
{
    struct source_output *output = file->output;
    uint32_t id = ++output->file_count;
    AUTO_VECTOR VECTOR(uint32_t) lines = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t line = 1, end = 0; !problem && line < file->range_ends.count; line++) {
        end = MAX_OF(end, file->range_ends.items[line]);
        if (line > end)
            continue;
        source_line_put_shown(&text, source_text_line(&file->text, line));
        index_writer_add(output->writer, INDEX_SOURCE_LINES, index_integer(id), index_integer(line),
                         index_text(text.data, text.size));
        output->failed |= text.failed || !vector_append(&lines, line);
        buffer_clear(&text);
    }
    if (!problem) {
        struct source_proof proof = source_prove_lines(&file->text.key, lines.items, lines.count);
        text_put_hex(&text, proof.bytes, sizeof(proof.bytes));
    }
    const char *problem_name = source_problem_words(problem).name;
    index_writer_add(output->writer, INDEX_SOURCE_FILES, index_integer(id),
                     index_string(file->name), index_integer(file->is_python),
                     index_text(file->path.data, file->path.size),
                     index_optional_text(problem_name, strlen(problem_name)),
                     index_optional_text(file->found.data, problem ? 0 : file->found.size),
                     index_optional_text(text.data, text.size));
    output->failed |= text.failed || file->path.failed;
}
