#include "convert/sources.h"

#include "formats/base/text.h"
#include "formats/profile/source.h"
#include "formats/source/source_text.h"

#define CONTEXT_LINES 2

/* Reads the file if it still has the bytes from which symb took just these lines. */
static bool read_original(const struct index *index, const struct index_source_file *file,
                          struct source_text *text)
{
    if (!file->line_count || !source_text_read(text, index_text(index, file->found_path)))
        return false;
    struct source_proof proof = source_prove_lines(
        &text->key, &index->source_line_numbers.items[file->first_line], file->line_count);
    AUTO_BUFFER struct buffer digits = {0};
    text_put_hex(&digits, proof.bytes, sizeof(proof.bytes));
    return strcmp(buffer_string(&digits), index_text(index, file->proof)) == 0 && !digits.failed &&
           source_text_split(text, file->is_python);
}

static void add_context(struct profile *profile, uint32_t file, int64_t around,
                        const struct source_text *text)
{
    AUTO_BUFFER struct buffer shown = {0};
    for (int64_t number = around - CONTEXT_LINES; number <= around + CONTEXT_LINES; number++) {
        const char *line = source_text_line(text, number);
        if (!line || source_line(profile, file, (uint32_t)number))
            continue;
        source_line_put_shown(&shown, line);
        source_add_line(profile, file, (uint32_t)number, buffer_string(&shown));
        profile->failed |= shown.failed;
        buffer_clear(&shown);
    }
}

/* Returns the bytes that it read from the disk. */
static size_t import_file(struct importer *importer, const struct index_source_file *source,
                          bool wants_context)
{
    const struct index *index = importer->index;
    struct profile *profile = importer->profile;
    uint32_t file = import_path(importer, source->file);
    if (source->problem) {
        source_withhold(profile, file, source_problem_words(source->problem).reason);
        return 0;
    }
    size_t end = source->first_line + source->line_count;
    for (size_t i = source->first_line; i < end; i++)
        source_add_line(profile, file, index->source_line_numbers.items[i],
                        index_text(index, index->source_line_texts.items[i]));
    CLEANUP(source_text_deinit) struct source_text text = {0};
    if (wants_context && read_original(index, source, &text)) {
        for (size_t i = source->first_line; i < end; i++)
            add_context(profile, file, index->source_line_numbers.items[i], &text);
    }
    return text.bytes.size;
}

struct error *sources_import(struct importer *importer)
{
    const struct index *index = importer->index;
    uint64_t bytes_read = 0;
    for (size_t id = 1; id < index->source_files.count; id++)
        bytes_read += import_file(importer, &index->source_files.items[id],
                                  bytes_read <= SOURCE_MAX_TOTAL_BYTES);
    return profile_error(importer->profile);
}
