#include "recorder/writer/kernel_symbols.h"

#include "recorder/writer/symbol_list.h"

void kernel_symbols_deinit(struct kernel_symbols *table)
{
    os_kernel_names_destroy(table->names);
    map_deinit(&table->declared);
}

void kernel_symbols_declare(struct kernel_symbols *table, uint64_t address, uint32_t mapping_id,
                            struct epoch *epoch)
{
    if (!table->was_opened)
        table->names = os_kernel_names_create();
    table->was_opened = true;
    if (table->epoch != epoch->number)
        map_clear(&table->declared);
    table->epoch = epoch->number;

    struct kernel_function function;
    if (!table->names || !os_kernel_names_find(table->names, address, &function))
        return;
    uint64_t *was_declared =
        map_slot(&table->declared, (uint64_t)mapping_id << 32 | (uint32_t)function.start);
    if (batch_check(epoch->batch, was_declared) && !(*was_declared)++)
        symbol_declare(function.name, function.start, function.size, mapping_id, epoch->batch);
}
