#include "recorder/python/context.h"

#define BITS_PER_LEVEL 5U
#define MAX_LEVELS 8U
#define MAX_COLLISIONS 64U

/* A key and its value; or no key, and the node to go on with. Neither where the search ends. */
struct branch {
    uint64_t key;
    uint64_t value;
};

bool context_variable_hash(const struct reader *reader, uint64_t variable, uint32_t *hash_ret)
{
    if (!object_is(reader, variable, OBJECT_CONTEXT_VARIABLE))
        return false;
    uint64_t hash = target_follow(&reader->target, variable, reader->layout->variable_hash);
    uint32_t folded = (uint32_t)(hash ^ hash >> 32);
    *hash_ret = folded == UINT32_MAX ? folded - 1 : folded;
    return true;
}

/* Bitmap and collision nodes hold a count, 32 bits, and then pairs. */
static bool read_pair(const struct reader *reader, uint64_t node, uint64_t index,
                      struct branch *branch_ret)
{
    uint64_t pairs = node + (uint64_t)reader->layout->object_size + 16;
    return target_read(&reader->target, pairs + index * sizeof(*branch_ret), branch_ret,
                       sizeof(*branch_ret));
}

static bool read_branch(const struct reader *reader, uint64_t node, uint64_t variable,
                        uint32_t digit, struct branch *branch_ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[64];
    *branch_ret = (struct branch){0};
    if (!target_read(&reader->target, node, header, (size_t)layout->object_size + 16))
        return false;
    uint64_t type = field_u64(header, layout->object_type);
    if (type_is(reader, type, OBJECT_BITMAP_NODE)) {
        uint32_t bitmap = (uint32_t)field_i32(header, layout->object_size + 8);
        uint64_t index = (uint64_t)__builtin_popcount(bitmap & ((1U << digit) - 1));
        return !(bitmap >> digit & 1) || read_pair(reader, node, index, branch_ret);
    }
    if (type_is(reader, type, OBJECT_ARRAY_NODE))
        return target_word(&reader->target,
                           node + (uint64_t)layout->object_size + digit * UINT64_C(8),
                           &branch_ret->value);
    if (!type_is(reader, type, OBJECT_COLLISION_NODE))
        return false;
    uint64_t count = MIN_OF(field_u64(header, layout->object_size) / 2, MAX_COLLISIONS);
    for (uint64_t i = 0; i < count && branch_ret->key != variable; i++)
        if (!read_pair(reader, node, i, branch_ret))
            return false;
    return true;
}

bool context_find(const struct reader *reader, uint64_t context, uint64_t variable, uint32_t hash,
                  uint64_t *value_ret)
{
    const struct target *target = &reader->target;
    uint64_t trie = target_follow(target, context, reader->layout->context_variables);
    uint64_t node = target_follow(target, trie, reader->layout->object_size);
    for (uint32_t level = 0; level < MAX_LEVELS; level++, hash >>= BITS_PER_LEVEL) {
        struct branch branch;
        if (!read_branch(reader, node, variable, hash % (1U << BITS_PER_LEVEL), &branch))
            return false;
        if (branch.key || !branch.value) {
            *value_ret = branch.key == variable ? branch.value : 0;
            return true;
        }
        node = branch.value;
    }
    return false;
}
