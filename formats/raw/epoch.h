/*
 * What one epoch of a raw file has declared so far. A frame or stack is entered only if everything
 * that it refers to was, so whatever is found here is sound up to the root. All pointers are
 * borrowed until epoch_deinit. A zeroed epoch is empty.
 */
#pragma once

#include "formats/base/error.h"
#include "formats/raw/id_table.h"
#include "formats/raw/runtime_symbols.h"
#include "formats/raw/sample_block.h"

/* The most memory that the protobuf messages of one epoch may take. */
#define EPOCH_MAX_MESSAGE_BYTES (256U << 20)

struct epoch_frame {
    struct raw_frame raw;      /* The owner is 0 in an undeclared frame. */
    const Raw__Symbol *symbol; /* Its SYMS entry, or null. */
};

struct epoch {
    VECTOR(void *) allocations; /* Of the messages. */
    size_t message_bytes;
    struct id_table mappings;  /* const Raw__Mapping * */
    struct id_table functions; /* const Raw__Function * */
    struct id_table tag_sets;  /* const Raw__TagSet * */
    struct id_table frames;    /* struct epoch_frame */
    struct id_table stacks;    /* struct raw_stack; the frame is 0 in an undeclared one */
    struct runtime_symbols jit_symbols;
    struct runtime_symbols kernel_symbols;
};

/* Leaves the epoch empty and usable. */
void epoch_deinit(struct epoch *epoch);

/* Decodes a payload into memory of the epoch. Null if it is malformed or passes the limit. */
const void *epoch_unpack(struct epoch *epoch, const ProtobufCMessageDescriptor *type,
                         const void *payload, size_t size);

/* These take messages from epoch_unpack, and yield false when out of memory. */
MUST_USE bool epoch_add_mappings(struct epoch *epoch, const Raw__Mappings *message);
MUST_USE bool epoch_add_symbols(struct epoch *epoch, const Raw__Symbols *message);
MUST_USE bool epoch_add_functions(struct epoch *epoch, const Raw__Functions *message);
MUST_USE bool epoch_add_tag_sets(struct epoch *epoch, const Raw__TagSets *message);
MUST_USE bool epoch_add_stacks(struct epoch *epoch, const struct sample_block *block);

/* These yield null for an undeclared id. */
const Raw__Mapping *epoch_mapping(const struct epoch *epoch, uint64_t id);
const Raw__Function *epoch_function(const struct epoch *epoch, uint64_t id);
const Raw__TagSet *epoch_tag_set(const struct epoch *epoch, uint64_t id);

static inline const struct epoch_frame *epoch_frame(const struct epoch *epoch, uint32_t id)
{
    const struct epoch_frame *frame = id_table_find(&epoch->frames, id, sizeof(*frame));
    return frame && frame->raw.owner ? frame : NULL;
}

static inline const struct raw_stack *epoch_stack(const struct epoch *epoch, uint32_t id)
{
    const struct raw_stack *stack = id_table_find(&epoch->stacks, id, sizeof(*stack));
    return stack && stack->frame ? stack : NULL;
}

/* The run-time address to look up for a native frame: inside the call, for a return address. */
static inline uint64_t epoch_frame_address(const Raw__Mapping *mapping,
                                           const struct raw_frame *frame)
{
    return mapping->start + frame->offset - (frame->kind == RAW_FRAME_RETURN);
}
