/*
 * Nothing is parsed. A function or class must have its heading at its first line, its instructions
 * must lie on lines that hold code, and from Python 3.11 their columns must fall between tokens.
 */
#include "symbolizer/source/python_fit.h"

#include "symbolizer/source/python_lines.h"

#define BLANKS " \t\f"

enum {
    /* CPython misplaces some instructions, as in f-strings before 3.12, so one in so many may be.
     */
    SPANS_PER_MISFIT = 4,
    LEAST_TELLING_SPANS = 4,
    MOST_DECORATOR_LINES = 2000,
    MOST_SCANNED_BYTES = 4096,
};

enum heading {
    HEADING_NONE,
    HEADING_DEF,
    HEADING_CLASS,
};

/* What follows the word and its blanks, or null. */
static const char *after_word(const char *text, const char *word, size_t size)
{
    if (strncmp(text, word, size) != 0 || source_is_word_byte(text[size]))
        return NULL;
    return text + size + strspn(text + size, BLANKS);
}

#define AFTER_KEYWORD(text, keyword) after_word(text, keyword, strlen(keyword))

static enum heading read_heading(const char *line, const char **name_ret)
{
    line += strspn(line, BLANKS);
    const char *after_async = AFTER_KEYWORD(line, "async");
    *name_ret = AFTER_KEYWORD(after_async ? after_async : line, "def");
    if (*name_ret)
        return HEADING_DEF;
    *name_ret = AFTER_KEYWORD(line, "class");
    return *name_ret ? HEADING_CLASS : HEADING_NONE;
}

static bool is_ascii_word(const char *text)
{
    for (; source_is_word_byte(*text); text++) {
        if (*text & 0x80)
            return false;
    }
    return true;
}

/* The first line is that of the first decorator, if there is one. */
static enum heading find_heading(const struct source_text *text, int64_t first, const char *name)
{
    const char *line = source_text_line(text, first);
    int64_t last = first + (line[strspn(line, BLANKS)] == '@' ? MOST_DECORATOR_LINES : 0);
    for (int64_t number = first; number <= last && (line = source_text_line(text, number));
         number++) {
        const char *written;
        enum heading heading = read_heading(line, &written);
        /* Python normalizes names that are not ASCII, so they may be written otherwise. */
        if (heading && (after_word(written, name, strlen(name)) || !is_ascii_word(written)))
            return heading;
    }
    return HEADING_NONE;
}

struct tally {
    const struct source_text *text;
    uint64_t spans;
    uint64_t column_spans;
    uint64_t misfits;
    int64_t last_line;
};

static bool is_between_tokens(const char *line, int64_t column)
{
    return column == 0 || !source_is_word_byte(line[column - 1]) ||
           !source_is_word_byte(line[column]);
}

static bool columns_fit(const struct source_text *text, const struct python_span *span)
{
    const char *first = source_text_line(text, span->line);
    const char *last = source_text_line(text, span->end_line);
    if (!last || span->end_column == 0 ||
        strnlen(first, (size_t)span->column + 1) <= (size_t)span->column ||
        strnlen(last, (size_t)span->end_column) < (size_t)span->end_column)
        return false;
    return !strchr(BLANKS "#", first[span->column]) &&
           !strchr(BLANKS, last[span->end_column - 1]) && is_between_tokens(first, span->column) &&
           is_between_tokens(last, span->end_column);
}

static bool count_span(void *context, const struct python_span *span)
{
    struct tally *tally = context;
    if (span->line <= 0)
        return true;
    const char *line = source_text_line(tally->text, span->line);
    if (!line)
        return false;
    tally->last_line = MAX_OF(tally->last_line, MAX_OF(span->line, span->end_line));
    /* What the compiler adds of its own has no width. */
    if (span->column >= 0 && span->line == span->end_line && span->column >= span->end_column)
        return true;
    tally->spans++;
    if (span->column >= 0 && span->end_column >= 0 &&
        MAX_OF(span->column, span->end_column) <= MOST_SCANNED_BYTES) {
        tally->column_spans++;
        tally->misfits += !columns_fit(tally->text, span);
    } else {
        tally->misfits += strchr("#", line[strspn(line, BLANKS)]) != NULL;
    }
    return true;
}

/* Lambdas, comprehensions, modules, and what is made for annotations and type parameters. */
static bool has_no_heading(const char *name, const char *line)
{
    if (strcmp(name, "<lambda>") == 0)
        return source_line_has_word(line, "lambda", strlen("lambda"));
    return name[0] == '<' || strcmp(name, "__annotate__") == 0 ||
           source_line_has_word(line, name, strlen(name));
}

struct python_fit python_fit_of(const Raw__Function *code, const struct source_text *text)
{
    struct python_fit result = {FIT_NONE, 1, 0};
    struct tally tally = {.text = text, .last_line = code->first_line};
    const char *line = source_text_line(text, code->first_line);
    if (!line || !python_lines_visit(code, count_span, &tally) ||
        tally.misfits * SPANS_PER_MISFIT > tally.spans)
        return result;

    AUTO_BUFFER struct buffer qualified = {0};
    buffer_put(&qualified, code->name.data, code->name.len);
    const char *dot = strrchr(buffer_string(&qualified), '.');
    const char *name = dot ? dot + 1 : buffer_string(&qualified);
    enum heading heading = name[0] ? find_heading(text, code->first_line, name) : HEADING_NONE;
    if (!heading && !has_no_heading(name, line))
        return result;

    bool is_exact = tally.column_spans >= LEAST_TELLING_SPANS && !tally.misfits;
    result.fit = heading || is_exact ? FIT_CERTAIN : FIT_POSSIBLE;
    if (heading == HEADING_DEF) {
        result.first = (uint32_t)code->first_line;
        result.last = (uint32_t)MIN_OF(tally.last_line, (int64_t)text->starts.count);
    }
    return result;
}
