#include "recorder/writer/symbol_list.h"

#include "schema/raw.pb-c.h"

#define MOST_NAME_BYTES 4096U

void symbol_list_deinit(struct symbol_list *list)
{
    vector_deinit(&list->symbols);
    buffer_deinit(&list->bytes);
}

void symbol_list_add(struct symbol_list *list, uint64_t start, uint64_t size, const char *name,
                     enum symbol_detail detail, struct bytes detail_bytes)
{
    if (!*name || !size || size > UINT32_MAX || start > UINT64_MAX - size)
        return;
    struct symbol symbol = {start, (uint32_t)size, (uint32_t)list->bytes.size,
                            (uint32_t)detail_bytes.size, detail};
    buffer_put(&list->bytes, name, strnlen(name, MOST_NAME_BYTES));
    buffer_put_u8(&list->bytes, 0);
    buffer_put(&list->bytes, detail_bytes.data, detail_bytes.size);
    if (!list->bytes.failed && !vector_append(&list->symbols, symbol))
        list->bytes.size = symbol.name;
}

static Raw__Symbol message_of(const char *name, uint64_t start, uint32_t size, uint32_t mapping_id)
{
    Raw__Symbol message = RAW__SYMBOL__INIT;
    message.mapping_id = mapping_id;
    message.start = start;
    message.size = size;
    message.name = message_bytes(name, strlen(name));
    return message;
}

void symbol_list_declare(const struct symbol_list *list, const struct symbol *symbol,
                         uint32_t mapping_id, struct batch *batch)
{
    const char *name = (const char *)list->bytes.data + symbol->name;
    Raw__Symbol message = message_of(name, symbol->start, symbol->size, mapping_id);
    ProtobufCBinaryData *detail =
        symbol->detail == SYMBOL_OBJECT ? &message.object : &message.lines;
    *detail = message_bytes(name + message.name.len + 1, symbol->detail_size);
    batch_declare(batch, DECLARE_SYMBOL, &message.base);
}

void symbol_declare(const char *name, uint64_t start, uint32_t size, uint32_t mapping_id,
                    struct batch *batch)
{
    Raw__Symbol message = message_of(name, start, size, mapping_id);
    batch_declare(batch, DECLARE_SYMBOL, &message.base);
}
