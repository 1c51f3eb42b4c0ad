#include "symbolizer/source/python_sources.h"

#include "symbolizer/source/python_fit.h"

void python_sources_deinit(struct python_sources *sources)
{
    vector_for_each (code, &sources->codes)
        vector_deinit(&code->sampled_lines);
    vector_deinit(&sources->codes);
    interner_deinit(&sources->files);
    interner_deinit(&sources->packed);
    map_deinit(&sources->seen_lines);
}

uint32_t python_sources_add_code(struct python_sources *sources, const Raw__Function *function,
                                 uint32_t pid)
{
    if (!function->file.len || function->file.data[0] == '<')
        return 0;
    Raw__Function nameless = *function;
    nameless.id = 0;
    AUTO_FREE uint8_t *packed = malloc(raw__function__get_packed_size(&nameless));
    struct python_code code = {
        .file = interner_add(&sources->files, function->file.data, function->file.len),
        .id = packed
                  ? interner_add(&sources->packed, packed, raw__function__pack(&nameless, packed))
                  : INTERNER_NONE,
        .pid = pid,
    };
    sources->failed |= code.file == INTERNER_NONE || code.id == INTERNER_NONE ||
                       (code.id == sources->codes.count && !vector_append(&sources->codes, code));
    return sources->failed ? 0 : code.id + 1;
}

void python_sources_add_line(struct python_sources *sources, uint32_t code, uint32_t line)
{
    if (!code)
        return;
    uint64_t *is_seen = map_slot(&sources->seen_lines, (uint64_t)code << 32 | line);
    sources->failed |=
        !is_seen ||
        (!(*is_seen)++ && !vector_append(&sources->codes.items[code - 1].sampled_lines, line));
}

void python_sources_note_loaded(struct python_sources *sources, uint32_t code)
{
    if (code)
        sources->codes.items[code - 1].was_loaded = true;
}

static bool is_named(const Raw__Function *function, const char *name)
{
    return function->name.len == strlen(name) &&
           memcmp(function->name.data, name, function->name.len) == 0;
}

bool python_is_loader(const Raw__Function *function)
{
    return is_named(function, "_call_with_frames_removed") || is_named(function, "_run_code");
}

/* The code objects that name one file. */
struct claims {
    const struct python_code *codes;
    Raw__Function **functions;
    size_t count;
};

static bool is_proven(const void *code, const struct source_text *text)
{
    const Raw__Function *function = code;
    struct source_proof proof = source_prove_function(&text->key, function);
    return function->source_proof.len == sizeof(proof.bytes) &&
           memcmp(function->source_proof.data, proof.bytes, sizeof(proof.bytes)) == 0;
}

/* Code without a proof, as from a process that ended too soon, has to fit but brings no lines. */
static enum source_problem keep_lines(struct source_file *file, const struct claims *claims)
{
    enum source_problem problem = SOURCE_PROBLEM_UNPROVEN;
    for (size_t i = 0; i < claims->count; i++) {
        const Raw__Function *function = claims->functions[i];
        if (function->source_proof.len && !is_proven(function, &file->text))
            return SOURCE_PROBLEM_CHANGED;
        struct python_fit fit = python_fit_of(function, &file->text);
        if (fit.fit == FIT_NONE)
            return SOURCE_PROBLEM_MISFIT;
        if (!function->source_proof.len)
            continue;
        if (fit.fit == FIT_CERTAIN ||
            (claims->codes[i].was_loaded && is_named(function, "<module>")))
            problem = SOURCE_PROBLEM_NONE;
        source_file_keep(file, fit.first, fit.last);
        vector_for_each (line, &claims->codes[i].sampled_lines)
            source_file_keep(file, *line, *line);
    }
    return problem;
}

static enum source_problem examine(struct source_file *file, const struct claims *claims)
{
    size_t best = 0;
    bool has_changed = false;
    for (size_t i = claims->count; i-- > 0;) {
        has_changed |= claims->functions[i]->source_changed;
        best = claims->functions[i]->source_proof.len ? i : best;
    }
    Raw__Function *function = claims->functions[best];
    ProtobufCBinaryData path = function->source_path.len ? function->source_path : function->file;
    buffer_put(&file->path, path.data, path.len);
    if (file->output->paths->omits_source)
        return SOURCE_PROBLEM_OMITTED;
    if (has_changed)
        return SOURCE_PROBLEM_CHANGED;
    if (!function->source_proof.len)
        return SOURCE_PROBLEM_UNSEEN;
    enum source_problem problem =
        source_file_find(file, claims->codes[best].pid, is_proven, function);
    return problem ? problem : keep_lines(file, claims);
}

static void write_file(const struct python_sources *sources, const struct python_code *codes,
                       size_t count, struct source_output *output)
{
    AUTO_FREE Raw__Function **functions = calloc(count, sizeof(Raw__Function *));
    output->failed |= !functions;
    for (size_t i = 0; functions && i < count; i++) {
        functions[i] =
            raw__function__unpack(NULL, interner_size(&sources->packed, codes[i].id),
                                  (const uint8_t *)interner_get(&sources->packed, codes[i].id));
        output->failed |= !functions[i];
    }
    CLEANUP(source_file_deinit)
    struct source_file file = {output, interner_get(&sources->files, codes->file),
                               .is_python = true};
    if (functions && !output->failed)
        source_file_write(&file, examine(&file, &(struct claims){codes, functions, count}));
    for (size_t i = 0; functions && i < count; i++)
        raw__function__free_unpacked(functions[i], NULL);
}

static int compare_codes(const void *first, const void *second)
{
    const struct python_code *a = first;
    const struct python_code *b = second;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

void python_sources_write(struct python_sources *sources, struct source_output *output)
{
    output->failed |= sources->failed;
    vector_sort(&sources->codes, compare_codes);
    const struct python_code *codes = sources->codes.items;
    for (size_t first = 0, end = 0; first < sources->codes.count; first = end) {
        while (end < sources->codes.count && codes[end].file == codes[first].file)
            end++;
        write_file(sources, codes + first, end - first, output);
    }
}
