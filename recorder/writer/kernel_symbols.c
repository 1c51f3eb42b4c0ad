#include "recorder/writer/kernel_symbols.h"

#include "formats/base/file.h"
#include "formats/base/search.h"
#include "recorder/unwind/target.h"

#define READ_BYTES 65536U

/* The list gives no sizes. After a longer gap lies code that it does not name. */
#define MOST_FUNCTION_BYTES 65536U

#define PADDING_PREFIX "__pfx_"

void kernel_symbols_deinit(struct kernel_symbols *table)
{
    if (table->was_opened)
        file_close(&table->fd);
    buffer_deinit(&table->text);
    symbol_list_deinit(&table->list);
    map_deinit(&table->declared);
}

static uint64_t last_start(const struct symbol_list *list)
{
    return list->symbols.count ? list->symbols.items[list->symbols.count - 1].start : 0;
}

/* Of several names for one address the first is kept. The padding before a function never runs. */
static void parse_line(struct symbol_list *list, const char *line)
{
    uint64_t address;
    const char *rest = line_take_hex(line, &address);
    if (!rest || !address || address == last_start(list) || !*rest || !strchr("tTwW", rest[0]) ||
        rest[1] != ' ')
        return;
    const char *name = rest + 2;
    if (strncmp(name, PADDING_PREFIX, strlen(PADDING_PREFIX)) != 0)
        symbol_list_add(list, address, 0, (struct bytes){name, strcspn(name, "\t")});
}

static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* The kernel's own symbols come in order. Those of modules follow in none, each with a tab. */
static void read_past(struct kernel_symbols *table, uint64_t address)
{
    struct buffer *text = &table->text;
    bool has_modules = false;
    while (table->fd >= 0 && (has_modules || last_start(&table->list) <= address)) {
        size_t got = 0;
        uint8_t *room = buffer_room(text, READ_BYTES - text->size);
        if (room)
            error_free(file_read_some(table->fd, "", room, READ_BYTES - text->size, &got));
        if (!got) {
            file_close(&table->fd);
            break;
        }
        has_modules |= memchr(room, '\t', got) != NULL;
        text->size += got;
        size_t taken =
            lines_parse((char *)text->data, text->size, READ_BYTES, parse_line, &table->list);
        text->size -= taken;
        memmove(text->data, text->data + taken, text->size);
    }
    if (has_modules)
        vector_sort(&table->list.symbols, compare_symbols);
}

void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch)
{
    if (!table->was_opened)
        table->fd = target_open_kernel_symbols();
    table->was_opened = true;
    read_past(table, address);
    if (table->epoch != epoch->number)
        map_clear(&table->declared);
    table->epoch = epoch->number;

    const struct symbol *symbols = table->list.symbols.items;
    size_t after = COUNT_LEADING(table->list.symbols.count, i, symbols[i].start <= address);
    if (!after)
        return;
    struct symbol symbol = symbols[after - 1];
    uint64_t end = after < table->list.symbols.count ? symbols[after].start : UINT64_MAX;
    symbol.size = (uint32_t)MIN_OF(end - symbol.start, MOST_FUNCTION_BYTES);
    if (address - symbol.start >= symbol.size)
        return;
    uint64_t *was_declared = map_slot(&table->declared, (uint64_t)mapping_id << 32 | symbol.name);
    if (batch_check(epoch->batch, was_declared) && !(*was_declared)++)
        symbol_list_declare(&table->list, &symbol, mapping_id, epoch->batch);
}
