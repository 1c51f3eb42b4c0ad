#include "formats/source/source_text.h"

#include <ctype.h>

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/source/recode.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\f"

enum {
    TAB_COLUMNS = 8,
    ENCODING_SIZE = 32,
};

void source_text_deinit(struct source_text *text)
{
    buffer_deinit(&text->bytes);
    vector_deinit(&text->starts);
}

bool source_text_read(struct source_text *text, const char *path)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    /* On Windows, opening a share would log in to its server. */
    if (strspn(path, "/\\") < 2 && strncmp(path, "\\??", 3) != 0)
        error_free(file_open_regular(path, &fd, &size));
    text->starts.count = 0;
    if (fd < 0 || !source_read(fd, size, &text->bytes))
        return false;
    text->key = source_key_of(&text->bytes);
    return true;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + (starts_with(line, "\r\n") ? 2 : *line != '\0');
}

/* What follows `coding:` in a comment on the first two lines (PEP 263), or "". */
static const char *find_coding(const char *line)
{
    for (int number = 1; number <= 2; number++, line = next_line(line)) {
        line += strspn(line, BLANKS);
        if (!strchr("#\r\n", *line))
            break;
        for (const char *at = line; !strchr("\r\n", *at); at++) {
            if (starts_with(at, "coding:") || starts_with(at, "coding=")) {
                at += strlen("coding:");
                return at + strspn(at, BLANKS);
            }
        }
    }
    return "";
}

static bool decode_python(struct buffer *bytes)
{
    const char *name = find_coding(buffer_string(bytes));
    char encoding[ENCODING_SIZE] = "";
    for (size_t i = 0; i + 1 < sizeof(encoding) && (source_is_word_byte(name[i]) || name[i] == '-');
         i++)
        encoding[i] = (char)(name[i] == '_' ? '-' : tolower((unsigned char)name[i]));
    if (!encoding[0] || starts_with(encoding, "utf") || strstr(encoding, "ascii"))
        return true;
    struct buffer decoded = {0};
    bool is_done = recode_to_utf8(
        strstr(encoding, "latin-1") || strcmp(encoding, "latin1") == 0 ? "iso-8859-1" : encoding,
        bytes, &decoded);
    buffer_deinit(bytes);
    *bytes = decoded;
    return is_done;
}

bool source_text_split(struct source_text *text, bool is_python)
{
    if (is_python && !decode_python(&text->bytes))
        return false;
    const char *whole = buffer_string(&text->bytes);
    const char *line = whole + (starts_with(whole, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (*line) {
        uint32_t start = (uint32_t)(line - whole);
        size_t length = strcspn(line, "\r\n");
        line = next_line(line);
        text->bytes.data[start + length] = '\0';
        if (!vector_append(&text->starts, start))
            return false;
    }
    return true;
}

const char *source_text_line(const struct source_text *text, int64_t number)
{
    if (number < 1 || (uint64_t)number > text->starts.count)
        return NULL;
    return (const char *)text->bytes.data + text->starts.items[number - 1];
}

void source_line_put_shown(struct buffer *out, const char *line)
{
    size_t size = strlen(line);
    while (size && strchr(BLANKS, line[size - 1]))
        size--;
    size_t at = 0;
    for (size_t column = 0; at < size && column < SOURCE_MAX_COLUMNS;) {
        uint32_t character = 0;
        size_t length = text_decode(line + at, size - at, &character);
        length += !length;
        if (line[at] == '\t') {
            size_t width = TAB_COLUMNS - column % TAB_COLUMNS;
            buffer_printf(out, "%*s", (int)width, "");
            column += width;
        } else if (line[at] != '\f') {
            text_put_printable(out, line + at, length);
            column++;
        }
        at += length;
    }
    buffer_put_string(out, at < size ? "..." : "");
}

bool source_is_word_byte(char byte)
{
    return byte == '_' || byte & 0x80 || isalnum((unsigned char)byte);
}

bool source_line_has_word(const char *line, const char *word, size_t size)
{
    for (const char *at = line; size && *at; at++) {
        if ((at == line || !source_is_word_byte(at[-1])) && strncmp(at, word, size) == 0 &&
            !source_is_word_byte(at[size]))
            return true;
    }
    return false;
}
