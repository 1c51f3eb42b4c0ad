#include "recorder/writer/symbol_list.h"

#include "schema/raw.pb-c.h"

#define MOST_NAME_BYTES 4096U

void symbol_list_deinit(struct symbol_list *list)
{
    vector_deinit(&list->symbols);
    buffer_deinit(&list->names);
}

void symbol_list_add(struct symbol_list *list, uint64_t start, uint32_t size, struct bytes name)
{
    struct symbol symbol = {start, size, (uint32_t)list->names.size};
    buffer_put(&list->names, name.data, MIN_OF(name.size, MOST_NAME_BYTES));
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

/* Not strtoull, which takes several times as long over the kernel's 200,000 lines. */
const char *line_take_hex(const char *text, uint64_t *value_ret)
{
    if (!text)
        return NULL;
    const char *start = text + (text[0] == '0' && (text[1] | 0x20) == 'x' ? 2 : 0);
    uint64_t value = 0;
    for (text = start; text - start < 16; text++) {
        unsigned digit = (unsigned)(*text - '0');
        unsigned letter = (unsigned)((*text | 0x20) - 'a');
        if (digit > 9 && letter > 5)
            break;
        value = value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    *value_ret = value;
    size_t blanks = strspn(text, " \t");
    return text > start && blanks ? text + blanks : NULL;
}
