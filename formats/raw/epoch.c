#include "formats/raw/epoch.h"

enum {
    ALLOCATION_OVERHEAD = 32,
};

void epoch_deinit(struct epoch *epoch)
{
    vector_for_each (allocation, &epoch->allocations)
        free(*allocation);
    vector_deinit(&epoch->allocations);
    epoch->message_bytes = 0;
    id_table_deinit(&epoch->mappings);
    id_table_deinit(&epoch->functions);
    id_table_deinit(&epoch->tag_sets);
    id_table_deinit(&epoch->frames);
    id_table_deinit(&epoch->stacks);
    runtime_symbols_deinit(&epoch->jit_symbols);
    runtime_symbols_deinit(&epoch->kernel_symbols);
}

static void *allocate(void *context, size_t size)
{
    struct epoch *epoch = context;
    if (size + ALLOCATION_OVERHEAD > EPOCH_MAX_MESSAGE_BYTES - epoch->message_bytes ||
        !vector_append(&epoch->allocations, NULL))
        return NULL;
    epoch->message_bytes += size + ALLOCATION_OVERHEAD;
    return epoch->allocations.items[epoch->allocations.count - 1] = malloc(size);
}

static void keep_until_epoch_ends(void *context, void *pointer)
{
    (void)context;
    (void)pointer;
}

const void *epoch_unpack(struct epoch *epoch, const ProtobufCMessageDescriptor *type,
                         const void *payload, size_t size)
{
    size_t count = epoch->allocations.count;
    size_t bytes = epoch->message_bytes;
    ProtobufCAllocator allocator = {allocate, keep_until_epoch_ends, epoch};
    const void *message = protobuf_c_message_unpack(type, &allocator, size, payload);
    if (!message) {
        while (epoch->allocations.count > count)
            free(epoch->allocations.items[--epoch->allocations.count]);
        epoch->message_bytes = bytes;
    }
    return message;
}

/* An id that no frame or sample could name is ignored. */
static bool declare(struct id_table *table, uint64_t id, const void *message)
{
    if (id == 0 || id > SAMPLE_BLOCK_MAX_ID)
        return true;
    const void **slot = id_table_slot(table, (uint32_t)id, sizeof(*slot));
    if (slot)
        *slot = message;
    return slot != NULL;
}

static const void *declared(const struct id_table *table, uint64_t id)
{
    const void **slot = id_table_find(table, id, sizeof(*slot));
    return slot ? *slot : NULL;
}

const Raw__Mapping *epoch_mapping(const struct epoch *epoch, uint64_t id)
{
    return declared(&epoch->mappings, id);
}

const Raw__Function *epoch_function(const struct epoch *epoch, uint64_t id)
{
    return declared(&epoch->functions, id);
}

const Raw__TagSet *epoch_tag_set(const struct epoch *epoch, uint64_t id)
{
    return declared(&epoch->tag_sets, id);
}

bool epoch_add_mappings(struct epoch *epoch, const Raw__Mappings *message)
{
    for (size_t i = 0; i < message->n_mappings; i++) {
        if (!declare(&epoch->mappings, message->mappings[i]->id, message->mappings[i]))
            return false;
    }
    return true;
}

bool epoch_add_functions(struct epoch *epoch, const Raw__Functions *message)
{
    for (size_t i = 0; i < message->n_functions; i++) {
        if (!declare(&epoch->functions, message->functions[i]->id, message->functions[i]))
            return false;
    }
    return true;
}

bool epoch_add_tag_sets(struct epoch *epoch, const Raw__TagSets *message)
{
    for (size_t i = 0; i < message->n_tag_sets; i++) {
        if (!declare(&epoch->tag_sets, message->tag_sets[i]->id, message->tag_sets[i]))
            return false;
    }
    return true;
}

static struct runtime_symbols *symbols_of(struct epoch *epoch, const Raw__Mapping *mapping)
{
    bool is_kernel = mapping && mapping->kind == RAW__MAPPING__KIND__KERNEL;
    return is_kernel ? &epoch->kernel_symbols : &epoch->jit_symbols;
}

bool epoch_add_symbols(struct epoch *epoch, const Raw__Symbols *message)
{
    for (size_t i = 0; i < message->n_symbols; i++) {
        const Raw__Symbol *symbol = message->symbols[i];
        if (!runtime_symbols_add(symbols_of(epoch, epoch_mapping(epoch, symbol->mapping_id)),
                                 symbol))
            return false;
    }
    return true;
}

static bool add_frame(struct epoch *epoch, uint32_t id, const struct raw_frame *raw)
{
    struct epoch_frame frame = {.raw = *raw};
    if (raw->kind == RAW_FRAME_PYTHON) {
        if (!epoch_function(epoch, raw->owner))
            return true;
    } else if (raw->kind != RAW_FRAME_MARKER) {
        const Raw__Mapping *mapping = epoch_mapping(epoch, raw->owner);
        if (!mapping)
            return true;
        frame.symbol = runtime_symbols_find(symbols_of(epoch, mapping), raw->owner,
                                            epoch_frame_address(mapping, raw));
    }
    struct epoch_frame *slot = id_table_slot(&epoch->frames, id, sizeof(*slot));
    if (slot && !slot->raw.owner)
        *slot = frame;
    return slot != NULL;
}

static bool add_stack(struct epoch *epoch, uint32_t id, const struct raw_stack *stack)
{
    if (!epoch_frame(epoch, stack->frame) || (stack->parent && !epoch_stack(epoch, stack->parent)))
        return true;
    struct raw_stack *slot = id_table_slot(&epoch->stacks, id, sizeof(*slot));
    if (slot && !slot->frame)
        *slot = *stack;
    return slot != NULL;
}

bool epoch_add_stacks(struct epoch *epoch, const struct sample_block *block)
{
    for (uint32_t i = 0; i < block->frames.count; i++) {
        if (!add_frame(epoch, block->first_frame_id + i, &block->frames.items[i]))
            return false;
    }
    for (uint32_t i = 0; i < block->stacks.count; i++) {
        if (!add_stack(epoch, block->first_stack_id + i, &block->stacks.items[i]))
            return false;
    }
    return true;
}
