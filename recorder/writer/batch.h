/*
 * What the next flush will write: declarations, and the rows of one SMPL chunk. Running out of
 * memory is remembered and reported by batch_write, so additions need no checks.
 */
#pragma once

#include "formats/raw/chunk_writer.h"
#include "formats/raw/sample_block.h"
#include "recorder/event.h"
#include "recorder/writer/output.h"

/* In the order in which they are written: none refers to a later one. */
enum declaration_kind {
    DECLARE_PROCESS,
    DECLARE_THREAD,
    DECLARE_MAPPING,
    DECLARE_SYMBOL,
    DECLARE_FUNCTION,
    DECLARE_TAG_SET,
    DECLARE_RESIDENT_SIZE,
    DECLARE_TASK_CHANGE, /* From here on they refer to stacks, so they follow the SMPL chunk. */
    DECLARE_HEAP_CHANGE,
    DECLARATION_KINDS,
};

/* A zeroed batch is empty. */
struct batch {
    struct chunk_writer chunks;
    struct buffer declarations[DECLARATION_KINDS];
    struct sample_block block;
    struct buffer scratch;
    bool is_urgent;      /* It should be written without waiting for the usual time. */
    struct error *error; /* Owned. The first that happened. */
};

void batch_deinit(struct batch *batch);

/* Consumes the error, which may be null. */
void batch_fail(struct batch *batch, struct error *error);

/* Fails the batch for lack of memory unless `had_memory`, which it returns. */
static inline bool batch_check(struct batch *batch, bool had_memory)
{
    if (!had_memory)
        batch_fail(batch, error_no_memory());
    return had_memory;
}

/* `message` is one element of the chunk's list. */
void batch_declare(struct batch *batch, enum declaration_kind kind,
                   const ProtobufCMessage *message);

/* The same for a message that was packed without its id. */
void batch_declare_packed(struct batch *batch, enum declaration_kind kind, uint32_t id,
                          struct bytes packed);

/* Whether it should be written before it is due, to stay within the format's limits. */
bool batch_is_full(const struct batch *batch);

/* Turns the declarations and rows into chunks. */
void batch_seal(struct batch *batch);

/* Adds a chunk after those that are sealed. */
void batch_put_message(struct batch *batch, const char *tag, const ProtobufCMessage *message);

/* Writes the chunks, at once. */
MUST_USE struct error *batch_write(struct batch *batch, struct output *output);

/* Appends the packed message. */
void message_pack(struct buffer *out, const ProtobufCMessage *message);

static inline ProtobufCBinaryData message_bytes(const void *data, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)data};
}
