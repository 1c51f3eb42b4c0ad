#include "formats/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

size_t text_decode(const char *text, size_t size, uint32_t *character_ret)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    *character_ret = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > size)
        return 0;
    uint32_t character = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | ((uint8_t)text[i] & 0x3f);
    }
    if (character < least[length] || character > 0x10ffff ||
        (character >= 0xd800 && character < 0xe000))
        return 0;
    *character_ret = character;
    return length;
}

void text_put_character(struct buffer *out, uint32_t character)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_put_u8(out, (uint8_t)(lead[trailing] | character >> (6 * trailing)));
    while (trailing-- > 0)
        buffer_put_u8(out, (uint8_t)(0x80 | (character >> (6 * trailing) & 0x3f)));
}

void text_put_printable(struct buffer *out, const char *text, size_t size)
{
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        uint32_t character = (uint8_t)text[at];
        size_t length = character < 0x80 ? 1 : text_decode(text + at, size - at, &character);
        if (length == 0 || character < 0x20 || (character >= 0x7f && character < 0xa0)) {
            buffer_put(out, text + copied, at - copied);
            buffer_printf(out, "\\x%02x", (uint8_t)text[at]);
            copied = ++at;
        } else {
            at += length;
        }
    }
    if (copied < size)
        buffer_put(out, text + copied, size - copied);
}

void text_put_hex(struct buffer *out, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_printf(out, "%02x", ((const uint8_t *)data)[i]);
}

void text_put_shell_word(struct buffer *out, const char *text)
{
    if (*text && !strpbrk(text, " \t\n\"'`$&|;<>()[]{}*?!#~\\")) {
        buffer_put_string(out, text);
        return;
    }
    buffer_put_u8(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_put_string(out, "'\\''");
        else
            buffer_put_u8(out, (uint8_t)*text);
    }
    buffer_put_u8(out, '\'');
}

bool text_is_separator(const char *path, size_t at)
{
    return path[at] == '/' || (path[at] == '\\' && path[0] != '/');
}

bool text_is_absolute(const char *path)
{
    return path[0] == '/' || (path[0] && path[1] == ':');
}

const char *text_base_name(const char *path)
{
    const char *name = path;
    for (size_t at = 0; path[at]; at++) {
        if (text_is_separator(path, at))
            name = path + at + 1;
    }
    return name;
}
