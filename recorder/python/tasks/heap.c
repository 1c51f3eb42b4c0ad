#include "recorder/python/tasks/heap.h"

/* A node is the two links before an object. Their lowest bits are flags. */
#define NODE_SIZE 16U
#define LINK_FLAGS UINT64_C(3)

/* A generation is a node and two ints. */
#define GENERATION_SIZE 24U
#define SEARCHED_BYTES 16384U

/* The youngest generation is collected at 700 or 2,000 objects, unless the program says otherwise.
 */
#define MOST_YOUNG 2500U

struct node {
    uint64_t next;
    uint64_t previous;
};

static struct node read_node(const struct target *target, uint64_t address)
{
    struct node node;
    if (!target_read(target, address, &node, sizeof(node)))
        return (struct node){0};
    return (struct node){node.next & ~LINK_FLAGS, node.previous & ~LINK_FLAGS};
}

bool heap_is_ring(const struct target *target, uint64_t head)
{
    struct node node = read_node(target, head);
    return read_node(target, node.next).previous == head &&
           read_node(target, node.previous).next == head;
}

bool heap_locate(struct heap *heap, const struct target *target, uint64_t owner)
{
    for (uint64_t first = owner; first < owner + SEARCHED_BYTES; first += 8) {
        uint64_t last = first + UINT64_C(2) * GENERATION_SIZE;
        if (!heap_is_ring(target, last) || !heap_is_ring(target, first + GENERATION_SIZE) ||
            !heap_is_ring(target, first))
            continue;
        /* Most versions have a pointer to the youngest before the permanent one. */
        uint64_t frozen = last + GENERATION_SIZE;
        frozen += heap_is_ring(target, frozen) ? 0 : 8;
        *heap = (struct heap){.heads = {first, first + GENERATION_SIZE, last,
                                        heap_is_ring(target, frozen) ? frozen : 0}};
        return true;
    }
    return false;
}

/* Walks towards older objects. Returns the last node reached, or 0 if the list changed there. */
static uint64_t walk_back(struct reading *reading, uint64_t from, uint64_t head, uint64_t until,
                          size_t *steps, address_vector *found)
{
    const struct target *target = &reading->reader.target;
    uint64_t address = read_node(target, from).previous;
    for (; *steps; --*steps) {
        struct node node = read_node(target, address);
        if (address == head || address == until)
            return head;
        if (node.next != from)
            return 0;
        enum kind kind = reading_kind(reading, address + NODE_SIZE).kind;
        if (kind == KIND_GREENLET || kind == KIND_TRIO_TASK)
            (void)!vector_append(found, address + NODE_SIZE);
        from = address;
        address = node.previous;
    }
    return from;
}

void heap_find_young(struct heap *heap, struct reading *reading, address_vector *found)
{
    for (size_t list = 0; list < HEAP_LISTS && heap->heads[list]; list++) {
        uint64_t head = heap->heads[list];
        uint64_t tail = read_node(&reading->reader.target, head).previous;
        size_t steps = MOST_YOUNG;
        /* Among the youngest, an address seen before is often another object by now. */
        walk_back(reading, head, head, list ? heap->tails[list] : 0, &steps, found);
        heap->tails[list] = tail;
    }
}

bool heap_sweep(struct heap *heap, struct reading *reading, size_t steps, address_vector *found)
{
    heap->swept_list %= HEAP_LISTS;
    while (steps && heap->swept_list < HEAP_LISTS) {
        uint64_t head = heap->heads[heap->swept_list];
        uint64_t from = heap->swept_node ? heap->swept_node : head;
        heap->swept_node = head ? walk_back(reading, from, head, 0, &steps, found) : 0;
        if (heap->swept_node == head) {
            heap->swept_node = 0;
            heap->swept_list++;
        } else if (!heap->swept_node) {
            /* The young lists change all the time, and heap_find_young sees to them. */
            heap->swept_list += heap->swept_list < 2;
            break;
        }
    }
    return heap->swept_list == HEAP_LISTS;
}
