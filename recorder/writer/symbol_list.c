#include "recorder/writer/symbol_list.h"

#include <ctype.h>

#include "schema/raw.pb-c.h"

#define MOST_NAME_BYTES 4096U

void symbol_list_deinit(struct symbol_list *list)
{
    vector_deinit(&list->symbols);
    buffer_deinit(&list->names);
}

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

/* Without memory the symbol is left out. */
static void add_line(struct symbol_list *list, const char *line)
{
    uint64_t start;
    uint64_t size;
    const char *name = take_hex(take_hex(line, &start), &size);
    if (!name || !*name || !size || size > UINT32_MAX || start > UINT64_MAX - size)
        return;
    struct symbol symbol = {start, (uint32_t)size, (uint32_t)list->names.size};
    buffer_put(&list->names, name, strnlen(name, MOST_NAME_BYTES));
    buffer_put_u8(&list->names, 0);
    if (!list->names.failed && !vector_append(&list->symbols, symbol))
        list->names.size = symbol.name;
}

size_t symbol_list_parse(struct symbol_list *list, char *text, size_t size, size_t capacity)
{
    size_t taken = 0;
    for (char *end; (end = memchr(text + taken, '\n', size - taken));) {
        *end = '\0';
        if (end > text + taken && end[-1] == '\r')
            end[-1] = '\0';
        if (list)
            add_line(list, text + taken);
        taken = (size_t)(end + 1 - text);
    }
    return !taken && size == capacity ? size : taken;
}

void symbol_declare(const char *name, uint64_t start, uint32_t size, uint32_t mapping_id,
                    struct batch *batch)
{
    Raw__Symbol message = RAW__SYMBOL__INIT;
    message.mapping_id = mapping_id;
    message.start = start;
    message.size = size;
    message.name = message_bytes(name, strlen(name));
    batch_declare(batch, DECLARE_SYMBOL, &message.base);
}
