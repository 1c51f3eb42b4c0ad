#include "recorder/writer/perf_map.h"

#include <ctype.h>

#include "formats/base/file.h"

#define READ_BYTES 65536U

/* Reads a hexadecimal number and the blanks after it. Returns the rest, or null. */
static const char *take_hex(const char *text, uint64_t *value_ret)
{
    if (!text || !isxdigit((unsigned char)*text))
        return NULL;
    char *end;
    *value_ret = strtoull(text, &end, 16);
    size_t blanks = strspn(end, " \t");
    return blanks ? end + blanks : NULL;
}

static void add_line(struct symbol_list *list, char *line, char *end)
{
    uint64_t start;
    uint64_t size;
    *(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';
    const char *name = take_hex(take_hex(line, &start), &size);
    if (name)
        symbol_list_add(list, start, size, name, SYMBOL_PLAIN, (struct bytes){0});
}

void perf_map_read(int fd, uint64_t size, uint64_t *offset, struct symbol_list *list)
{
    AUTO_FREE char *text = malloc(READ_BYTES);
    char before = '\n';
    if (!text || (*offset && !file_read_at(fd, *offset - 1, &before, 1)))
        return;
    /* The caller may have skipped ahead, and a line may be too long to read. */
    for (bool is_within_line = before != '\n'; *offset < size;) {
        size_t part = MIN_OF(size - *offset, READ_BYTES);
        if (!file_read_at(fd, *offset, text, part))
            return;
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + part - line))); line = end + 1) {
            if (!is_within_line)
                add_line(list, line, end);
            is_within_line = false;
        }
        if (line == text && part < READ_BYTES)
            return;
        is_within_line = line == text;
        *offset += is_within_line ? part : (size_t)(line - text);
    }
}
