#include "symbolizer/source/cython_frames.h"

#include "formats/base/text.h"
#include "symbolizer/lookup/names.h"

#define MARKER "/* \""
#define TRACEBACK "__Pyx_AddTraceback(\""

enum {
    MOST_SCANNED_LINES = 5000,
    MOST_FOLDERS_UP = 8,
};

void cython_frames_deinit(struct cython_frames *frames)
{
    vector_for_each (text, &frames->generated)
        source_text_deinit(text);
    vector_deinit(&frames->generated);
    interner_deinit(&frames->paths);
    buffer_deinit(&frames->symbol);
    buffer_deinit(&frames->name);
    buffer_deinit(&frames->function_file);
    buffer_deinit(&frames->file);
}

/* A file that was generated from other source has moved or renumbered the function. */
static bool defines(const struct source_text *text, const char *symbol, uint32_t first_line)
{
    const char *line = source_text_line(text, first_line);
    return line && source_line_has_word(line, symbol, strlen(symbol));
}

struct finding {
    struct source_output *output;
    struct source_text *text;
    const char *symbol;
    uint32_t first_line;
};

static bool try_generated(void *context, const char *path)
{
    struct finding *finding = context;
    if (finding->output->bytes_read > SOURCE_MAX_TOTAL_BYTES ||
        !source_text_read(finding->text, path))
        return false;
    finding->output->bytes_read += finding->text->bytes.size;
    return source_text_split(finding->text, false) &&
           defines(finding->text, finding->symbol, finding->first_line);
}

/* The C file that defines the function, or null. */
static const struct source_text *find_generated(struct cython_frames *frames,
                                                const struct native_place *place)
{
    const char *symbol = buffer_string(&frames->symbol);
    size_t known = interner_count(&frames->paths);
    uint32_t id = interner_add_string(&frames->paths, place->function_file);
    frames->output->failed |=
        id == INTERNER_NONE || !vector_resize(&frames->generated, interner_count(&frames->paths));
    if (frames->output->failed)
        return NULL;
    struct source_text *text = &frames->generated.items[id];
    struct finding finding = {frames->output, text, symbol, place->first_line};
    if (id == known &&
        !search_source_file(frames->output->paths, place->function_file, try_generated, &finding))
        source_text_deinit(text);
    return defines(text, symbol, place->first_line) ? text : NULL;
}

/* Cython names a file from the root of its package, and the C file is usually somewhere below. */
static void put_source_path(struct buffer *out, const char *generated, const char *name,
                            size_t size)
{
    size_t folder = strlen(generated);
    struct file_facts facts;
    for (int i = 0; i < MOST_FOLDERS_UP && folder; i++) {
        while (--folder && !text_is_separator(generated, folder)) {
        }
        buffer_printf(out, "%.*s/%.*s", (int)folder, generated, (int)size, name);
        if (file_facts_read(buffer_string(out), &facts))
            return;
        buffer_clear(out);
    }
    buffer_put(out, name, size);
}

/* Finds the last comment of the form `"FILE":LINE` up to the C line. Returns its LINE, or 0. */
static uint32_t read_marker(const struct source_text *text, const char *path, uint32_t from,
                            struct buffer *file)
{
    const char *line;
    buffer_clear(file);
    for (uint32_t up = 0; up < MOST_SCANNED_LINES && (line = source_text_line(text, from - up));
         up++) {
        line += strspn(line, " ");
        const char *end = strncmp(line, MARKER, strlen(MARKER)) == 0
                              ? strstr(line + strlen(MARKER), "\":")
                              : NULL;
        if (!end)
            continue;
        line += strlen(MARKER);
        put_source_path(file, path, line, (size_t)(end - line));
        return (uint32_t)strtoul(end + 2, NULL, 10);
    }
    return 0;
}

/* Surer than the symbol, which has only a number for a generator, and may be ambiguous. */
static void name_by_traceback(struct buffer *name, const struct source_text *text, uint32_t first)
{
    const char *line;
    for (uint32_t down = 0;
         down < MOST_SCANNED_LINES && (line = source_text_line(text, (int64_t)first + down)) &&
         line[0] != '}';
         down++) {
        const char *start = strstr(line, TRACEBACK);
        if (!start)
            continue;
        start += strlen(TRACEBACK);
        size_t size = strcspn(start, "\"");
        const char *dot = memchr(start, '.', size) ? NULL : strrchr(buffer_string(name), '.');
        name->size = dot ? (size_t)(dot + 1 - (const char *)name->data) : 0;
        buffer_put(name, start, size);
        return;
    }
}

static void translate_lines(struct cython_frames *frames, enum cython_layer layer,
                            struct native_place *place)
{
    const char *symbol = buffer_string(&frames->symbol);
    const struct source_text *text = place->first_line ? find_generated(frames, place) : NULL;
    const char *path = place->function_file;
    if (!text) {
        /* Each layer starts at another line of C. */
        place->first_line = 0;
        return;
    }
    /* A type's slots come from no line, and a module's body has no heading. */
    bool is_slot =
        layer == CYTHON_SLOT || strstr(symbol, "__pyx_tp_") || strstr(symbol, "__pyx_nb_");
    bool has_heading = !is_slot && !strstr(symbol, "__pyx_pymod_");
    if (layer == CYTHON_DEF && has_heading)
        name_by_traceback(&frames->name, text, place->first_line);
    if (strcmp(place->file, path) == 0) {
        place->line = is_slot ? 0 : read_marker(text, path, place->line, &frames->file);
        place->file = place->line ? buffer_string(&frames->file) : "";
    }
    place->first_line =
        has_heading ? read_marker(text, path, place->first_line, &frames->function_file) : 0;
    place->function_file = place->first_line ? buffer_string(&frames->function_file) : place->file;
}

enum cython_layer cython_frames_translate(struct cython_frames *frames,
                                          const struct interner *symbols,
                                          struct native_place *place)
{
    if (!strstr(place->name, "__pyx_"))
        return CYTHON_NONE;
    buffer_clear(&frames->name);
    buffer_clear(&frames->symbol);
    buffer_put(&frames->name, place->name, name_stem_length(place->name));
    name_put_readable(&frames->symbol, buffer_string(&frames->name));
    buffer_clear(&frames->name);
    enum cython_layer layer =
        cython_put_name(&frames->name, buffer_string(&frames->symbol), symbols);
    if (layer) {
        translate_lines(frames, layer, place);
        place->name = buffer_string(&frames->name);
    }
    frames->output->failed |= frames->name.failed || frames->symbol.failed;
    return layer;
}
