/* What a frame holds: its variables and its value stack. What objects.h says holds here too. */
#pragma once

#include "recorder/python/frames.h"

/* An open frame. Its slots are the variables, and then the value stack. */
struct frame_contents {
    const struct reader *reader; /* Borrowed. */
    struct raw_python_frame frame;
    uint64_t slots;
    uint64_t variable_count;
    struct sequence names[3]; /* Of the variables, in order. To 3.10: locals, cells, free ones. */
};

MUST_USE bool frame_open(const struct reader *reader, const struct raw_python_frame *frame,
                         struct frame_contents *contents_ret);

/* The object in a variable, past any cell; 0 if it is unbound. `name_ret` may be null. */
uint64_t frame_variable(const struct frame_contents *contents, uint64_t index, uint64_t *name_ret);

/* Counts from the bottom. A slot above the stack's top holds what was last there. */
uint64_t frame_stack_slot(const struct frame_contents *contents, uint64_t index);

/*
 * How much of the value stack belongs to the `with` and `try` blocks that the frame is inside.
 * Those slots are certain to be alive.
 */
uint64_t frame_block_depth(const struct frame_contents *contents);

/*
 * Whether the running instruction enters a `with` block, and so is calling __enter__. If so, gives
 * the range of slots in which the first __exit__ is that block's.
 */
MUST_USE bool frame_enters_with(const struct frame_contents *contents, const char *opcodes,
                                uint64_t *first_ret, uint64_t *end_ret);

/* Whether the frame's code is in a file of this name, in any folder. */
MUST_USE bool frame_is_in_file(const struct frame_contents *contents, const char *name);

/* Whether its function has this name, in any class. */
MUST_USE bool frame_is_named(const struct frame_contents *contents, const char *name);

/* Whether its code uses an attribute or a global of this name. */
MUST_USE bool frame_mentions(const struct frame_contents *contents, const char *name);
