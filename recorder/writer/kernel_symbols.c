#include "recorder/writer/kernel_symbols.h"

#include "formats/base/file.h"
#include "recorder/unwind/target.h"

#define READ_BYTES 65536U

/* The list gives no sizes. After a longer gap lies code that it does not name. */
#define MOST_FUNCTION_BYTES 65536U

void kernel_symbols_deinit(struct kernel_symbols *table)
{
    symbol_list_deinit(&table->list);
    map_deinit(&table->declared);
}

static void parse_line(struct symbol_list *list, const char *line)
{
    uint64_t address;
    const char *rest = line_take_hex(line, &address);
    if (!rest || !address || !*rest || !strchr("tTwW", rest[0]) || rest[1] != ' ')
        return;
    /* A tab and the module's name may follow. */
    char name[512] = {0};
    memcpy(name, rest + 2, MIN_OF(strcspn(rest + 2, "\t"), sizeof(name) - 1));
    /* The padding before each function is listed too, and never runs. */
    if (strncmp(name, "__pfx_", strlen("__pfx_")) != 0)
        symbol_list_add(list, address, 0, name);
}

/* Of several names for one address, the first in the file comes last, and is the one found. */
static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->name < b->name) - (a->name > b->name);
}

void kernel_symbols_read(struct kernel_symbols *table, int fd)
{
    table->was_read = true;
    symbol_list_deinit(&table->list);
    AUTO_FREE char *text = malloc(READ_BYTES);
    for (size_t held = 0, got = 1; text && fd >= 0 && got;) {
        error_free(file_read_some(fd, "", text + held, READ_BYTES - held, &got));
        held += got;
        size_t taken = lines_parse(text, held, READ_BYTES, parse_line, &table->list);
        held -= taken;
        memmove(text, text + taken, held);
    }
    vector_sort(&table->list.symbols, compare_symbols);
    struct symbol *symbols = table->list.symbols.items;
    for (size_t i = 0; i < table->list.symbols.count; i++) {
        uint64_t next = i + 1 < table->list.symbols.count ? symbols[i + 1].start : UINT64_MAX;
        symbols[i].size = (uint32_t)MIN_OF(next - symbols[i].start, MOST_FUNCTION_BYTES);
    }
}

void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch)
{
    if (!table->was_read) {
        AUTO_CLOSE int fd = target_open_kernel_symbols();
        kernel_symbols_read(table, fd);
    }
    if (table->epoch != epoch->number)
        map_clear(&table->declared);
    table->epoch = epoch->number;

    const struct symbol *symbols = table->list.symbols.items;
    size_t after = 0;
    for (size_t high = table->list.symbols.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (symbols[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    if (!after || address - symbols[after - 1].start >= symbols[after - 1].size)
        return;
    uint64_t *was_declared = map_slot(&table->declared, (uint64_t)mapping_id << 32 | after);
    if (batch_check(epoch->batch, was_declared) && !(*was_declared)++)
        symbol_list_declare(&table->list, &symbols[after - 1], mapping_id, epoch->batch);
}
