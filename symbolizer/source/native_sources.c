#include "symbolizer/source/native_sources.h"

#include "formats/base/text.h"

#define BLANKS " \t\f"
#define C_SUFFIXES \
    " c h cc hh cpp hpp cxx hxx c++ h++ C H inc inl ipp tcc cu cuh m mm rs go zig d swift "
#define CYTHON_SUFFIXES " pyx pxd pxi py "

enum {
    MOST_FUNCTION_LINES = 2000,
    MOST_SUFFIX_BYTES = 8,
};

struct native_claim {
    uint32_t file;       /* This and `name` are ids of strings. */
    uint32_t first_line; /* 0 if the function is declared in another file. */
    uint32_t name;
    uint32_t line;
    const struct file_facts *binary;
};

void native_sources_deinit(struct native_sources *sources)
{
    interner_deinit(&sources->strings);
    vector_deinit(&sources->claims);
}

void native_sources_add(struct native_sources *sources, const struct native_place *place)
{
    if (!place->file[0] || !place->line)
        return;
    struct native_claim claim = {
        .file = interner_add_string(&sources->strings, place->file),
        .first_line = strcmp(place->file, place->function_file) == 0 ? place->first_line : 0,
        .line = place->line,
        .binary = place->binary,
    };
    claim.name = interner_add_string(&sources->strings, place->name);
    sources->failed |= claim.file == INTERNER_NONE || claim.name == INTERNER_NONE ||
                       !vector_append(&sources->claims, claim);
}

static bool has_suffix(const char *path, const char *suffixes)
{
    const char *dot = strrchr(text_base_name(path), '.');
    return dot && source_line_has_word(suffixes, dot + 1, strlen(dot + 1));
}

/* Whether the line has the function's own name, without its scopes and template arguments. */
static bool declares(const char *line, const char *name)
{
    const char *word = name;
    size_t size = 0;
    int depth = 0;
    /* Cython calls a property's getter NAME.__get__. */
    for (const char *at = name;
         *at && !(size && source_line_has_word(line, word, size) && strncmp(at, ".__", 3) == 0);
         at++) {
        depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
        if (depth || !source_is_word_byte(*at))
            continue;
        if (at != word + size)
            word = at, size = 0;
        size++;
    }
    return source_line_has_word(line, word, size);
}

/* The line whose brace closes the first one that opens, or 0. Strings and comments can mislead. */
static uint32_t end_by_braces(const struct source_text *text, uint32_t first)
{
    int depth = 0;
    const char *line;
    for (uint32_t number = first;
         number - first < MOST_FUNCTION_LINES && (line = source_text_line(text, number));
         number++) {
        for (const char *at = line; *at; at++) {
            depth += *at == '{';
            if (*at == '}' && --depth <= 0)
                return number;
        }
    }
    return 0;
}

static uint32_t end_by_indentation(const struct source_text *text, uint32_t first)
{
    size_t indentation = strspn(source_text_line(text, first), BLANKS);
    uint32_t last = first;
    const char *line;
    for (uint32_t number = first + 1;
         number - first < MOST_FUNCTION_LINES && (line = source_text_line(text, number));
         number++) {
        size_t blanks = strspn(line, BLANKS);
        if (strchr("#)", line[blanks]))
            continue;
        if (blanks <= indentation)
            break;
        last = number;
    }
    return last;
}

/* The function's last line, or 0 if the text does not have it at its first. */
static uint32_t find_end(const struct source_file *file, const char *name, uint32_t first)
{
    const char *line = source_text_line(&file->text, first);
    for (uint32_t most = first + MOST_FUNCTION_LINES;
         file->is_python && line && line[strspn(line, BLANKS)] == '@' && first < most;)
        line = source_text_line(&file->text, ++first);
    if (!line || !declares(line, name))
        return 0;
    return file->is_python ? end_by_indentation(&file->text, first)
                           : end_by_braces(&file->text, first);
}

static enum source_problem judge_times(const struct native_claim *claim,
                                       const struct file_facts *source)
{
    const struct file_facts *binary = claim->binary;
    /* Another user's binary must not lend that user our rights. */
    if (!binary || (binary->owner != source->owner && !file_facts_owner_is_trusted(binary)))
        return SOURCE_PROBLEM_UNPROVEN;
    return source->modified > binary->modified || source->changed > binary->changed
               ? SOURCE_PROBLEM_NEWER
               : SOURCE_PROBLEM_NONE;
}

static enum source_problem examine(struct source_file *file, const struct interner *strings,
                                   const struct native_claim *claims, size_t count)
{
    struct file_facts facts;
    if (file->output->paths->omits_source)
        return SOURCE_PROBLEM_OMITTED;
    if (!text_is_absolute(file->name) || !file_facts_read(file->name, &facts))
        return SOURCE_PROBLEM_MOVED;
    enum source_problem problem = file->is_python || has_suffix(file->name, C_SUFFIXES)
                                      ? SOURCE_PROBLEM_NONE
                                      : SOURCE_PROBLEM_UNPROVEN;
    for (size_t i = 0; !problem && i < count; i++)
        problem = judge_times(&claims[i], &facts);
    if (!problem)
        problem = source_file_read(file);
    if (problem)
        return problem;

    problem = SOURCE_PROBLEM_MISFIT;
    uint32_t last = 0;
    for (const struct native_claim *claim = claims; claim < claims + count; claim++) {
        if (claim == claims || claim->first_line != claim[-1].first_line ||
            claim->name != claim[-1].name)
            last = find_end(file, interner_get(strings, claim->name), claim->first_line);
        if (claim->line >= claim->first_line && claim->line <= last) {
            source_file_keep(file, claim->first_line, last);
            problem = SOURCE_PROBLEM_NONE;
        }
    }
    return problem;
}

static int compare_claims(const void *first, const void *second)
{
    const struct native_claim *a = first;
    const struct native_claim *b = second;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    if (a->first_line != b->first_line)
        return a->first_line < b->first_line ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

void native_sources_write(struct native_sources *sources, const struct interner *written,
                          struct source_output *output)
{
    output->failed |= sources->failed;
    vector_sort(&sources->claims, compare_claims);
    const struct native_claim *claims = sources->claims.items;
    for (size_t first = 0, end = 0; !output->failed && first < sources->claims.count; first = end) {
        while (end < sources->claims.count && claims[end].file == claims[first].file)
            end++;
        const char *name = interner_get(&sources->strings, claims[first].file);
        if (interner_find(written, name, strlen(name)) != INTERNER_NONE)
            continue;
        CLEANUP(source_file_deinit)
        struct source_file file = {output, name, .is_python = has_suffix(name, CYTHON_SUFFIXES)};
        buffer_put_string(&file.path, name);
        source_file_write(&file, examine(&file, &sources->strings, claims + first, end - first));
    }
}
