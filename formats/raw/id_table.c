#include "formats/raw/id_table.h"

void id_table_deinit(struct id_table *table)
{
    vector_for_each (page, &table->pages)
        free(*page);
    vector_deinit(&table->pages);
}

void *id_table_slot(struct id_table *table, uint32_t id, size_t item_size)
{
    size_t page = id / ID_TABLE_PAGE_ITEMS;
    if (page >= table->pages.count && !vector_resize(&table->pages, page + 1))
        return NULL;
    if (!table->pages.items[page])
        table->pages.items[page] = calloc(ID_TABLE_PAGE_ITEMS, item_size);
    return id_table_find(table, id, item_size);
}
