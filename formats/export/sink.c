#include "formats/export/sink.h"

#include <string.h>

#include "formats/base/file.h"
#include "formats/base/text.h"

enum {
    DRAIN_SIZE = 64 * 1024
};

static void write_out(struct sink *sink)
{
    if (!sink->error)
        sink->error = buffer_error(&sink->out);
    if (!sink->error)
        sink->error = file_write_all(sink->fd, sink->name, sink->out.data, sink->out.size);
    sink->size += sink->out.size;
    buffer_clear(&sink->out);
}

bool sink_drain(struct sink *sink)
{
    if (sink->fd >= 0 && (sink->out.size >= DRAIN_SIZE || sink->out.failed))
        write_out(sink);
    return !sink->error;
}

struct error *sink_finish(struct sink *sink)
{
    write_out(sink);
    buffer_deinit(&sink->out);
    return TAKE(sink->error);
}

void put_number(struct buffer *out, uint64_t number)
{
    char digits[20];
    size_t start = sizeof(digits);
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    buffer_put(out, digits + start, sizeof(digits) - start);
}

void put_json_string(struct buffer *out, const char *text)
{
    buffer_put_u8(out, '"');
    for (;;) {
        size_t plain = strcspn(text, "\"\\");
        buffer_put(out, text, plain);
        if (!text[plain])
            break;
        buffer_put_u8(out, '\\');
        buffer_put_u8(out, (uint8_t)text[plain]);
        text += plain + 1;
    }
    buffer_put_u8(out, '"');
}

void put_xml_text(struct buffer *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = text_decode(text + at, size - at, &character);
        if (length == 0 || character == 0xfffe || character == 0xffff)
            text_put_character(out, TEXT_REPLACEMENT); /* XML has no way to spell these. */
        else if (character == '<')
            buffer_put_string(out, "&lt;");
        else if (character == '>')
            buffer_put_string(out, "&gt;");
        else if (character == '&')
            buffer_put_string(out, "&amp;");
        else
            buffer_put(out, text + at, length);
        at += length ? length : 1;
    }
}

void sink_style(struct sink *sink, enum style style)
{
    if (sink->has_colour)
        buffer_printf(&sink->out, "\033[%dm", style);
}
