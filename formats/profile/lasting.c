/*
 * Time is cut into cells of half the length that is asked for, so a stack that lasts is in every
 * sample of some cell. What all the stacks of a cell share is what two of them share: the first and
 * the last in a depth-first walk.
 */
#include "formats/profile/lasting.h"

static bool rank_stacks(struct lasting *lasting)
{
    const struct tree_node *nodes = lasting->stacks->nodes.items;
    size_t count = lasting->stacks->nodes.count;
    AUTO_FREE uint32_t *unranked = calloc(count, sizeof(*unranked)); /* Stacks below each. */
    if (!unranked)
        return false;
    for (size_t stack = count; stack-- > 1;)
        unranked[nodes[stack].parent] += unranked[stack] + 1;
    for (size_t stack = 1; stack < count; stack++) {
        uint32_t parent = nodes[stack].parent;
        unranked[parent] -= unranked[stack] + 1;
        lasting->ranks[stack] = lasting->ranks[parent] + unranked[parent] + 1;
    }
    return true;
}

bool lasting_init(struct lasting *lasting, const struct tree *stacks, uint64_t least_ns)
{
    *lasting = (struct lasting){
        .may_last = calloc(stacks->nodes.count, sizeof(bool)),
        .stacks = stacks,
        .ranks = calloc(stacks->nodes.count, sizeof(uint32_t)),
        .cell_ns = least_ns / 2,
    };
    if (!lasting->may_last || !lasting->ranks)
        return false;
    lasting->may_last[TREE_ROOT] = true;
    return rank_stacks(lasting);
}

void lasting_deinit(struct lasting *lasting)
{
    free(TAKE(lasting->may_last));
    free(TAKE(lasting->ranks));
}

static void end_cell(struct lasting *lasting)
{
    const struct tree_node *nodes = lasting->stacks->nodes.items;
    uint32_t shared = (uint32_t)lasting->last;
    while (lasting->ranks[shared] > lasting->first >> 32)
        shared = nodes[shared].parent;
    for (; !lasting->may_last[shared]; shared = nodes[shared].parent)
        lasting->may_last[shared] = true;
}

void lasting_add(struct lasting *lasting, uint32_t stack, uint64_t ns)
{
    if (ns == 0)
        return;
    uint64_t place = (uint64_t)lasting->ranks[stack] << 32 | stack;
    lasting->first = MIN_OF(lasting->first, place);
    lasting->last = MAX_OF(lasting->last, place);
    lasting->filled_ns += ns;
    if (lasting->filled_ns < lasting->cell_ns)
        return;
    end_cell(lasting);
    lasting->first = lasting->last = place;
    if (lasting->filled_ns >= 2 * lasting->cell_ns)
        end_cell(lasting);
    lasting->filled_ns %= lasting->cell_ns;
}
