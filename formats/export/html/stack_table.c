#include "formats/export/html/stack_table.h"

#include "formats/profile/hotspots.h"

struct branch {
    uint32_t size;    /* How many stacks of the report start with this one. */
    uint32_t next_id; /* For its next callee. */
    bool has_cell;
    uint32_t frames[STACK_COLUMN_COUNT]; /* The report's, from STACK_FRAME on. */
};

/* Returns the profile's stacks by the report's ids, or null when out of memory. */
static uint32_t *number_stacks(struct stack_table *table, const struct tree *stacks,
                               struct branch *branches)
{
    for (size_t stack = stacks->nodes.count - 1; stack != TREE_ROOT; stack--) {
        struct branch *branch = &branches[stack];
        branch->size += branch->size || branch->has_cell;
        branches[stacks->nodes.items[stack].parent].size += branch->size;
    }
    table->count = branches[TREE_ROOT].size + 1;
    uint32_t *order = calloc(table->count, sizeof(*order));
    branches[TREE_ROOT].next_id = 1;
    for (uint32_t stack = 1; order && stack < stacks->nodes.count; stack++) {
        if (!branches[stack].size)
            continue;
        struct branch *parent = &branches[stacks->nodes.items[stack].parent];
        table->ids[stack] = parent->next_id;
        order[parent->next_id] = stack;
        branches[stack].next_id = parent->next_id + 1;
        parent->next_id += branches[stack].size;
    }
    return order;
}

static void put_stack(struct stack_table *table, struct catalog *catalog, struct branch *branches,
                      uint32_t stack, struct hotspot_place place)
{
    struct tree_node node = catalog->profile->stacks.nodes.items[stack];
    uint32_t *frames = branches[stack].frames;
    const uint32_t *inherited = branches[node.parent].frames;
    frames[STACK_FRAME] = catalog_add_frame(catalog, node.item);
    frames[STACK_OWN_LINE] = catalog_add_frame(catalog, place.line);
    frames[STACK_CALLED] = catalog_add_frame(catalog, place.called);
    frames[STACK_ROUTINE] = catalog_add_frame(catalog, place.routine);
    bool needs_stand_in = branches[stack].has_cell && !place.line;
    frames[STACK_STAND_IN] =
        needs_stand_in ? catalog_add_stand_in(catalog, stack) : inherited[STACK_STAND_IN];

    buffer_put_varint(&table->columns[STACK_PARENT], table->ids[stack] - table->ids[node.parent]);
    buffer_put_varint(&table->columns[STACK_FRAME], frames[STACK_FRAME]);
    for (size_t column = STACK_OWN_LINE; column < STACK_COLUMN_COUNT; column++) {
        uint32_t frame = frames[column];
        uint32_t code = frame == frames[STACK_FRAME] ? 1 : frame + 2;
        buffer_put_varint(&table->columns[column], frame == inherited[column] ? 0 : code);
    }
}

struct error *stack_table_init(struct stack_table *table, struct catalog *catalog,
                               const struct tree *cells)
{
    const struct tree *stacks = &catalog->profile->stacks;
    *table = (struct stack_table){.ids = calloc(stacks->nodes.count, sizeof(*table->ids))};
    AUTO_FREE struct branch *branches = calloc(stacks->nodes.count, sizeof(*branches));
    AUTO_FREE struct hotspot_place *places = hotspots_place_stacks(catalog->profile);
    if (!table->ids || !branches || !places)
        return error_no_memory();
    vector_for_each (cell, &cells->nodes)
        branches[cell->parent].has_cell = true;
    AUTO_FREE uint32_t *order = number_stacks(table, stacks, branches);
    if (!order)
        return error_no_memory();
    for (uint32_t id = 1; id < table->count; id++)
        put_stack(table, catalog, branches, order[id], places[order[id]]);
    return NULL;
}

void stack_table_deinit(struct stack_table *table)
{
    for (size_t i = 0; i < STACK_COLUMN_COUNT; i++)
        buffer_deinit(&table->columns[i]);
    free(table->ids);
}
