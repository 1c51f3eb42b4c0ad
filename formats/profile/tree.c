#include "formats/profile/tree.h"

#include "formats/base/hash.h"

enum {
    FIRST_SLOT_COUNT = 64
};

static size_t first_slot(const struct tree *tree, struct tree_node node)
{
    return hash_mix(0, (uint64_t)node.parent << 32 | node.item) & (tree->slot_count - 1);
}

static uint32_t *find_slot(const struct tree *tree, struct tree_node wanted)
{
    size_t mask = tree->slot_count - 1;
    for (size_t at = first_slot(tree, wanted);; at++) {
        uint32_t *slot = &tree->slots[at & mask];
        const struct tree_node *node = &tree->nodes.items[*slot];
        if (*slot == TREE_ROOT || (node->parent == wanted.parent && node->item == wanted.item))
            return slot;
    }
}

static bool rehash(struct tree *tree, size_t slot_count)
{
    uint32_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof(*slots)) : NULL;
    if (!slots)
        return false;
    free(tree->slots);
    tree->slots = slots;
    tree->slot_count = slot_count;
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        *find_slot(tree, tree->nodes.items[id]) = id;
    return true;
}

bool tree_init(struct tree *tree)
{
    *tree = (struct tree){0};
    return vector_resize(&tree->nodes, 1) && rehash(tree, FIRST_SLOT_COUNT);
}

void tree_deinit(struct tree *tree)
{
    vector_deinit(&tree->nodes);
    free(TAKE(tree->slots));
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t item)
{
    struct tree_node node = {parent, item};
    if (tree->nodes.count * 2 >= tree->slot_count && !rehash(tree, tree->slot_count * 2)) {
        tree->failed = true;
        return TREE_ROOT;
    }
    uint32_t *slot = find_slot(tree, node);
    if (*slot != TREE_ROOT)
        return *slot;
    if (vector_append(&tree->nodes, node))
        *slot = (uint32_t)tree->nodes.count - 1;
    else
        tree->failed = true;
    return *slot;
}

uint32_t tree_guess_child(const struct tree *tree, uint32_t parent, uint32_t item)
{
    return tree->slots[first_slot(tree, (struct tree_node){parent, item})];
}

bool tree_path(const struct tree *tree, uint32_t node, id_vector *items_ret)
{
    items_ret->count = 0;
    for (; node != TREE_ROOT; node = tree->nodes.items[node].parent) {
        if (!vector_append(items_ret, tree->nodes.items[node].item))
            return false;
    }
    return true;
}

int compare_ids(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}
