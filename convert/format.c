#include "convert/format.h"

#include "formats/base/spelling.h"
#include "formats/export/export.h"
#include "formats/export/html/html.h"
#include "formats/export/pprof.h"
#include "formats/export/top.h"

#define VIEW (FORMAT_TABLE | FORMAT_ACTIVITIES | FORMAT_FOLDS_IMPORTS)
#define STALLS (FORMAT_HISTORY | FORMAT_WALL_HISTORY)
#define MEMORY (FORMAT_RESIDENT | FORMAT_HEAP)
#define REPORT                                                                                 \
    (FORMAT_ACTIVITIES | FORMAT_FOLDS_IMPORTS | FORMAT_HISTORY | FORMAT_TAGS | FORMAT_SOURCE | \
     FORMAT_COMPARES | FORMAT_COMPARES_WITH_LINES | FORMAT_EVERY_MODE | FORMAT_SNAPSHOT)

static const struct format formats[] = {
    {"summary",
     VIEW | FORMAT_SNAPSHOT | FORMAT_AWAITS | STALLS | FORMAT_SOURCE | FORMAT_COMPARES | MEMORY,
     summary_write, NULL, NULL, false},
    {"lines", VIEW | FORMAT_SOURCE, lines_write, NULL, NULL, false},
    {"tree", VIEW, tree_write, NULL, NULL, false},
    {"callers", VIEW, callers_write, NULL, NULL, false},
    {"stalls", VIEW | STALLS, stall_list_write, NULL, NULL, false},
    {"top", FORMAT_TABLE | FORMAT_ACTIVITIES | FORMAT_FUNCTIONS | FORMAT_COMPARES, top_write, NULL,
     NULL, false},
    {"stacks", FORMAT_SIGHTINGS, stacks_write, NULL, NULL, false},
    {"html", REPORT | FORMAT_AWAITS | MEMORY, html_write, ".html", "in a web browser", false},
    {"flamegraph", FORMAT_COMPARES, flamegraph_write, ".svg", "in a web browser", false},
    {"speedscope", FORMAT_TIMELINE, speedscope_write, ".speedscope.json",
     "at https://www.speedscope.app", false},
    {"gecko", FORMAT_TIMELINE | FORMAT_RESIDENT, gecko_write, ".gecko.json",
     "at https://profiler.firefox.com or https://ui.perfetto.dev", false},
    {"pprof", FORMAT_FOR_TOOLS | FORMAT_TAGS | FORMAT_COMPARES, pprof_write, ".pb.gz",
     "with: go tool pprof -http=localhost:8080 ", true},
    {"folded", FORMAT_COMPARES, folded_write, NULL, NULL, false},
};

/* What other tools call these formats, and how their files are named. */
static const struct {
    const char *word;
    const char *format;
} synonyms[] =
    {
        {"raw", "folded"},       {"collapsed", "folded"}, {"svg", "flamegraph"},
        {"flame", "flamegraph"}, {"dump", "stacks"},      {"chrometrace", "gecko"},
        {"firefox", "gecko"},    {"perfetto", "gecko"},   {"text", "top"},
        {"json", "speedscope"},  {"source", "lines"},     {"annotate", "lines"},
        {"calltree", "tree"},    {"inverted", "callers"}, {"report", "html"},
},
  endings[] = {
      {".svg", "flamegraph"},   {".speedscope.json", "speedscope"},
      {".gecko.json", "gecko"}, {".pb.gz", "pprof"},
      {".pprof", "pprof"},      {".folded", "folded"},
      {".html", "html"},
};

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    }
    return NULL;
}

struct error *format_find(const char *name, const struct format **format_ret)
{
    *format_ret = format_named(name);
    if (*format_ret)
        return NULL;
    struct guess guess = {.typed = name, .typed_size = strlen(name)};
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        guess_consider(&guess, formats[i].name);
        buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    }
    for (size_t i = 0; i < ARRAY_COUNT(synonyms); i++) {
        if (strcmp(name, synonyms[i].word) == 0)
            guess.word = synonyms[i].format;
    }
    if (guess.word)
        return error_new("there is no format '%s': did you mean --to %s?", name, guess.word);
    return error_new("there is no format '%s': --to takes %s", name, buffer_string(&names));
}

const struct format *format_of_path(const char *path)
{
    size_t size = strlen(path);
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        size_t ending = strlen(endings[i].word);
        if (size > ending && strcmp(path + size - ending, endings[i].word) == 0)
            return format_named(endings[i].format);
    }
    return NULL;
}
