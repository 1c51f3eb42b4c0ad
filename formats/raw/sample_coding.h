/* What the encoder and the decoder of SMPL payloads share, in the words of docs/raw-format.md. */
#pragma once

#include "formats/raw/sample_block.h"

/* No payload of version 1 starts like this, and its readers refuse one that does. */
#define SAMPLE_CODING_MARK "\0\2"
#define SAMPLE_CODING_MARK_SIZE 2

#define FRAME_KIND_BITS 2
#define NO_TIP UINT32_MAX

/* The last code of each is added to a value. */
enum frame_code {
    FRAME_NEW,
    FRAME_FOLLOWING,
    FRAME_ID,
};

enum wall_code {
    WALL_SAME,
    WALL_ELAPSED,
    WALL_TIME,
};

/* The row after the branch that has this row of the block's stacks. */
static inline size_t branch_end(const struct sample_block *block, size_t row)
{
    while (row + 1 < block->stacks.count &&
           block->stacks.items[row + 1].parent == block->first_stack_id + row)
        row++;
    return row + 1;
}

/* The lowest id above `stack` at which a branch of the block ends, or NO_TIP. */
static inline uint32_t tip_above(const struct sample_block *block, uint32_t stack)
{
    size_t row = stack < block->first_stack_id ? 0 : (size_t)(stack - block->first_stack_id) + 1;
    if (row >= block->stacks.count)
        return NO_TIP;
    return block->first_stack_id + (uint32_t)branch_end(block, row) - 1;
}
