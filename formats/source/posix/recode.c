#include "formats/source/recode.h"

#include <iconv.h>

#define MOST_GROWTH 4

bool recode_to_utf8(const char *encoding, const struct buffer *text, struct buffer *out)
{
    char *from = (char *)text->data;
    size_t left = text->size;
    size_t room = left * MOST_GROWTH;
    char *to = (char *)buffer_room(out, room);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    bool is_done = to && iconv(converter, &from, &left, &to, &room) != SIZE_MAX;
    iconv_close(converter);
    if (is_done)
        out->size = (size_t)(to - (char *)out->data);
    return is_done;
}
