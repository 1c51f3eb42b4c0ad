#include "formats/source/recode.h"

#include "formats/base/windows/win32.h"

/* 0 if there is none. */
static UINT code_page_of(const char *encoding)
{
    /* A number that follows the name is added. */
    static const struct {
        const char *name;
        UINT page;
    } pages[] = {
        {"cp", 0},         {"windows-", 0},    {"iso-8859-", 28590}, {"iso8859-", 28590},
        {"koi8-r", 20866}, {"koi8-u", 21866},  {"shift-jis", 932},   {"sjis", 932},
        {"euc-jp", 20932}, {"euc-kr", 949},    {"gbk", 936},         {"gb2312", 936},
        {"big5", 950},     {"gb18030", 54936},
    };
    for (size_t i = 0; i < ARRAY_COUNT(pages); i++) {
        size_t length = strlen(pages[i].name);
        if (strncmp(encoding, pages[i].name, length) == 0)
            return pages[i].page + (UINT)strtoul(encoding + length, NULL, 10);
    }
    return 0;
}

bool recode_to_utf8(const char *encoding, const struct buffer *text, struct buffer *out)
{
    UINT page = code_page_of(encoding);
    int size = (int)text->size;
    AUTO_FREE wchar_t *wide = page ? calloc(text->size, sizeof(*wide)) : NULL;
    int count = wide ? MultiByteToWideChar(page, 0, (const char *)text->data, size, wide, size) : 0;
    if (count)
        buffer_put_wide(out, wide, (size_t)count);
    return count && !out->failed;
}
