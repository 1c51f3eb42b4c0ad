#include "recorder/writer/epoch.h"

#include "formats/base/hash.h"
#include "formats/object/source_proof.h"
#include "recorder/unwind/module.h"

/* What a mapping keeps alive after it has gone: its head, path and identity. */
#define MAPPING_BYTES 6000U

bool epoch_init(struct epoch *epoch, struct batch *batch, uint32_t number, uint64_t file_start_ns)
{
    *epoch = (struct epoch){.batch = batch, .number = number, .file_start_ns = file_start_ns};
    batch->chunks.epoch = number;
    batch->block.first_frame_id = batch->block.first_stack_id = 1;
    return vector_resize(&epoch->stacks, 1);
}

void epoch_deinit(struct epoch *epoch)
{
    vector_for_each (mapping, &epoch->mappings)
        mapping_release(*mapping);
    vector_deinit(&epoch->mappings);
    interner_deinit(&epoch->functions);
    interner_deinit(&epoch->tag_sets);
    map_deinit(&epoch->frames);
    map_deinit(&epoch->children);
    vector_deinit(&epoch->stacks);
}

static size_t size_of_interner(const struct interner *interner)
{
    return interner->bytes.size + interner_count(interner) * 2 * sizeof(struct interner_entry);
}

size_t epoch_size(const struct epoch *epoch)
{
    return epoch->mappings.count * MAPPING_BYTES + size_of_interner(&epoch->functions) +
           size_of_interner(&epoch->tag_sets) +
           (epoch->frames.count + epoch->children.count) * 2 * sizeof(struct map_entry) +
           epoch->stacks.count * sizeof(struct stack_node);
}

void epoch_update_mapping(struct epoch *epoch, const struct mapping *mapping)
{
    if (mapping->epoch != epoch->number)
        return;
    const struct binary *binary = mapping->binary;
    Raw__Mapping message = RAW__MAPPING__INIT;
    message.id = mapping->id;
    message.process_id = mapping->process;
    message.kind = mapping->is_kernel ? RAW__MAPPING__KIND__KERNEL : RAW__MAPPING__KIND__ANONYMOUS;
    message.start = mapping->start;
    message.end = mapping->end;
    message.file_offset = mapping->file_offset;
    message.path = message_bytes(binary->path.data, binary->path.size);
    message.mapped_ns = epoch_file_time(epoch, mapping->mapped_ns);
    if (mapping->unmapped_ns)
        message.unmapped_ns = MAX_OF(epoch_file_time(epoch, mapping->unmapped_ns), 1);
    message.is_interpreter = mapping->is_interpreter;
    message.is_executable = mapping->is_executable;
    if (binary->module)
        module_describe(binary->module, binary, &message);
    if (message.kind != RAW__MAPPING__KIND__ANONYMOUS)
        message.bias = mapping->bias;
    struct file_facts facts;
    struct source_proof stamp;
    if (binary->kind == OS_MAPPING_FILE && file_facts_read(binary_path(binary), &facts) &&
        (!facts.inode || facts.inode == binary->inode)) {
        stamp = source_stamp_binary(&facts);
        message.file_stamp = message_bytes(stamp.bytes, sizeof(stamp.bytes));
    }
    batch_declare(epoch->batch, DECLARE_MAPPING, &message.base);
}

uint32_t epoch_add_mapping(struct epoch *epoch, struct mapping *mapping)
{
    if (!batch_check(epoch->batch, vector_append(&epoch->mappings, mapping)))
        return 0;
    mapping_retain(mapping);
    mapping->id = (uint32_t)epoch->mappings.count;
    mapping->epoch = epoch->number;
    epoch_update_mapping(epoch, mapping);
    return mapping->id;
}

uint32_t epoch_intern(struct epoch *epoch, enum declaration_kind kind, struct bytes packed)
{
    struct interner *table = kind == DECLARE_FUNCTION ? &epoch->functions : &epoch->tag_sets;
    size_t count = interner_count(table);
    uint32_t index = interner_add(table, packed.data, packed.size);
    if (!batch_check(epoch->batch, index != INTERNER_NONE))
        return 0;
    if (index == count)
        batch_declare_packed(epoch->batch, kind, index + 1, packed);
    return index + 1;
}

static struct raw_frame frame_of_key(frame_key key)
{
    uint32_t high = (uint32_t)(key >> FRAME_OFFSET_BITS);
    return (struct raw_frame){high & 3, high >> 2, key & FRAME_MOST_OFFSET};
}

static uint32_t intern_frame(struct epoch *epoch, frame_key key)
{
    uint64_t *id = map_slot(&epoch->frames, key);
    if (id && !*id && vector_append(&epoch->batch->block.frames, frame_of_key(key)))
        *id = epoch->frames.count;
    return id ? (uint32_t)*id : 0;
}

static uint32_t add_stack(struct epoch *epoch, uint32_t parent, frame_key frame)
{
    uint32_t frame_id = intern_frame(epoch, frame);
    bool had_memory =
        frame_id &&
        vector_append(&epoch->batch->block.stacks, (struct raw_stack){parent, frame_id}) &&
        vector_append(&epoch->stacks, (struct stack_node){frame, parent, 0});
    return batch_check(epoch->batch, had_memory) ? (uint32_t)epoch->stacks.count - 1 : 0;
}

uint32_t epoch_find_child(struct epoch *epoch, uint32_t parent, frame_key frame)
{
    if (!epoch->stacks.items[parent].first_child) {
        uint32_t child = add_stack(epoch, parent, frame);
        epoch->stacks.items[parent].first_child = child;
        return child;
    }
    /* Two stacks with one hash take neighbouring keys. */
    for (uint64_t key = hash_mix(hash_mix(0, parent), frame) >> 1;; key++) {
        uint64_t *id = map_slot(&epoch->children, key);
        if (!batch_check(epoch->batch, id))
            return 0;
        if (!*id)
            *id = add_stack(epoch, parent, frame);
        const struct stack_node *node = &epoch->stacks.items[*id];
        if (!*id || (node->parent == parent && node->frame == frame))
            return (uint32_t)*id;
    }
}

static struct bytes packed_of(const struct interner *table, uint32_t id)
{
    return (struct bytes){interner_get(table, id - 1), interner_size(table, id - 1)};
}

static frame_key carry_frame(struct epoch *epoch, const struct epoch *earlier, frame_key key)
{
    struct raw_frame frame = frame_of_key(key);
    if (frame.kind == RAW_FRAME_PYTHON)
        frame.owner =
            epoch_intern(epoch, DECLARE_FUNCTION, packed_of(&earlier->functions, frame.owner));
    else if (frame.kind != RAW_FRAME_MARKER)
        frame.owner = epoch_mapping(epoch, earlier->mappings.items[frame.owner - 1]);
    return frame_key_of(frame.kind, frame.owner, frame.offset);
}

uint32_t epoch_carry_stack(struct epoch *epoch, const struct epoch *earlier, uint32_t stack)
{
    AUTO_VECTOR VECTOR(frame_key) path = {0};
    for (; stack; stack = earlier->stacks.items[stack].parent) {
        if (!batch_check(epoch->batch, vector_append(&path, earlier->stacks.items[stack].frame)))
            return 0;
    }
    while (path.count)
        stack = epoch_push(epoch, stack, carry_frame(epoch, earlier, path.items[--path.count]));
    return stack;
}

uint32_t epoch_carry_tag_set(struct epoch *epoch, const struct epoch *earlier, uint32_t tag_set)
{
    return tag_set ? epoch_intern(epoch, DECLARE_TAG_SET, packed_of(&earlier->tag_sets, tag_set))
                   : 0;
}
