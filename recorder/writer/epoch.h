/*
 * The tables of one epoch. Each thing gets its id, and is declared in the batch, when it is first
 * used. An id of 0 means that memory ran out, which the batch remembers.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "recorder/unwind/mapping.h"
#include "recorder/writer/batch.h"

/* A struct raw_frame in one word. */
typedef uint64_t frame_key;

#define FRAME_OFFSET_BITS 38
#define FRAME_MOST_OFFSET ((UINT64_C(1) << FRAME_OFFSET_BITS) - 1)

static inline frame_key frame_key_of(enum raw_frame_kind kind, uint32_t owner, uint64_t offset)
{
    return ((uint64_t)owner << 2 | kind) << FRAME_OFFSET_BITS | offset;
}

static inline frame_key marker_key(enum raw_marker marker)
{
    return frame_key_of(RAW_FRAME_MARKER, marker, 0);
}

struct stack_node {
    frame_key frame;
    uint32_t parent;
    uint32_t first_child; /* Most stacks have no other, so most steps need no hashing. */
};

struct epoch {
    struct batch *batch; /* Borrowed. */
    uint32_t number;
    uint64_t file_start_ns;

    VECTOR(struct mapping *) mappings; /* Retained. By id, from 1. */
    struct interner functions;         /* Packed messages without their ids. */
    struct interner tag_sets;          /* Likewise. */
    struct map frames;                 /* From a frame_key to its id. */
    struct map children;               /* From a hash to each stack that is not a first child. */
    VECTOR(struct stack_node) stacks;  /* By id; 0 is the empty stack. */
};

/* The batch must hold no rows. False when out of memory. */
MUST_USE bool epoch_init(struct epoch *epoch, struct batch *batch, uint32_t number,
                         uint64_t file_start_ns);
void epoch_deinit(struct epoch *epoch);

/* Roughly the memory that ending the epoch would free. */
size_t epoch_size(const struct epoch *epoch);

/* Since the start of the file; 0 for what came before. */
static inline uint64_t epoch_file_time(const struct epoch *epoch, uint64_t time_ns)
{
    return time_ns - MIN_OF(time_ns, epoch->file_start_ns);
}

/* Use epoch_mapping instead. */
uint32_t epoch_add_mapping(struct epoch *epoch, struct mapping *mapping);

/* The mapping must be prepared. */
static inline uint32_t epoch_mapping(struct epoch *epoch, struct mapping *mapping)
{
    return mapping->epoch == epoch->number ? mapping->id : epoch_add_mapping(epoch, mapping);
}

/* Declares the mapping again as it is now, if this epoch has used it. */
void epoch_update_mapping(struct epoch *epoch, const struct mapping *mapping);

/* For DECLARE_FUNCTION and DECLARE_TAG_SET. */
uint32_t epoch_intern(struct epoch *epoch, enum declaration_kind kind, struct bytes packed);

/* Use epoch_push instead. */
uint32_t epoch_find_child(struct epoch *epoch, uint32_t parent, frame_key frame);

/* The stack of `parent` with one more frame. */
static inline uint32_t epoch_push(struct epoch *epoch, uint32_t parent, frame_key frame)
{
    uint32_t child = epoch->stacks.items[parent].first_child;
    return child && epoch->stacks.items[child].frame == frame
               ? child
               : epoch_find_child(epoch, parent, frame);
}

/* The ids in `epoch` of a stack and a tag set of an earlier one. 0 stays 0. */
uint32_t epoch_carry_stack(struct epoch *epoch, const struct epoch *earlier, uint32_t stack);
uint32_t epoch_carry_tag_set(struct epoch *epoch, const struct epoch *earlier, uint32_t tag_set);
