/* A report's stacks: those that its cells use, in an order where each is followed by its callees.
 */
#pragma once

#include "formats/export/html/catalog.h"

enum stack_column {
    STACK_PARENT, /* How many stacks back. */
    STACK_FRAME,
    /* Frames too: 0 for the same as the parent's, 1 for the stack's last, else the frame plus 2. */
    STACK_OWN_LINE,
    STACK_CALLED,
    STACK_ROUTINE,
    STACK_STAND_IN,
    STACK_COLUMN_COUNT,
};

struct stack_table {
    struct buffer columns[STACK_COLUMN_COUNT]; /* Varints, for each stack after the root. */
    uint32_t count;                            /* With the root. */
    uint32_t *ids; /* By the profile's stack. 0 for those that are left out. */
};

/* `cells` are as in rows.h. Call stack_table_deinit even if this fails. */
MUST_USE struct error *stack_table_init(struct stack_table *table, struct catalog *catalog,
                                        const struct tree *cells);
void stack_table_deinit(struct stack_table *table);
