#include "recorder/writer/symbol_list.h"

#include <ctype.h>

#include "schema/raw.pb-c.h"

#define MOST_NAME_BYTES 4096U

void symbol_list_deinit(struct symbol_list *list)
{
    vector_deinit(&list->symbols);
    buffer_deinit(&list->names);
}

void symbol_list_add(struct symbol_list *list, uint64_t start, uint32_t size, const char *name)
{
    struct symbol symbol = {start, size, (uint32_t)list->names.size};
    buffer_put(&list->names, name, strnlen(name, MOST_NAME_BYTES));
    buffer_put_u8(&list->names, 0);
    if (!list->names.failed && !vector_append(&list->symbols, symbol))
        list->names.size = symbol.name;
}

void symbol_list_declare(const struct symbol_list *list, const struct symbol *symbol,
                         uint32_t mapping_id, struct batch *batch)
{
    const char *name = (const char *)list->names.data + symbol->name;
    Raw__Symbol message = RAW__SYMBOL__INIT;
    message.mapping_id = mapping_id;
    message.start = symbol->start;
    message.size = symbol->size;
    message.name = message_bytes(name, strlen(name));
    batch_declare(batch, DECLARE_SYMBOL, &message.base);
}

size_t lines_parse(char *text, size_t size, size_t capacity,
                   void (*parse)(struct symbol_list *list, const char *line),
                   struct symbol_list *list)
{
    size_t taken = 0;
    for (char *end; (end = memchr(text + taken, '\n', size - taken));) {
        *end = '\0';
        if (end > text + taken && end[-1] == '\r')
            end[-1] = '\0';
        parse(list, text + taken);
        taken = (size_t)(end + 1 - text);
    }
    return !taken && size == capacity ? size : taken;
}

const char *line_take_hex(const char *text, uint64_t *value_ret)
{
    if (!text || !isxdigit((unsigned char)*text))
        return NULL;
    char *end;
    *value_ret = strtoull(text, &end, 16);
    size_t blanks = strspn(end, " \t");
    return blanks ? end + blanks : NULL;
}
