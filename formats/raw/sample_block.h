/* The payload of a SMPL chunk. docs/raw-format.md specifies the coding and the meanings. */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/vector.h"
#include "formats/raw/sample_state.h"

#define SAMPLE_BLOCK_MAX_ROWS (1U << 20)
#define SAMPLE_BLOCK_MAX_ID (1U << 24)

enum raw_frame_kind {
    RAW_FRAME_EXACT,
    RAW_FRAME_RETURN,
    RAW_FRAME_PYTHON,
    RAW_FRAME_MARKER,
};

/* The offset of a Python frame whose running instruction is not known. */
#define RAW_UNKNOWN_OFFSET UINT32_MAX

/* An offset with this bit says only that the instruction is one of a span. */
#define RAW_SPAN (UINT64_C(1) << 37)
#define RAW_SPAN_FIRST_BITS 24

static inline uint64_t raw_offset_of_span(uint64_t first, uint64_t last)
{
    if (first >> RAW_SPAN_FIRST_BITS || last - first >= RAW_SPAN >> RAW_SPAN_FIRST_BITS)
        return RAW_UNKNOWN_OFFSET;
    return first == last ? first : RAW_SPAN | (last - first) << RAW_SPAN_FIRST_BITS | first;
}

/* The first and the last instruction that a Python frame's offset may mean. */
static inline uint64_t raw_offset_first(uint64_t offset)
{
    return offset & RAW_SPAN ? offset % (1U << RAW_SPAN_FIRST_BITS) : offset;
}

static inline uint64_t raw_offset_last(uint64_t offset)
{
    return offset & RAW_SPAN ? raw_offset_first(offset) + (offset % RAW_SPAN >> RAW_SPAN_FIRST_BITS)
                             : offset;
}

enum raw_marker {
    RAW_MARKER_TRUNCATED = 1,
    RAW_MARKER_UNWIND_FAILED,
    RAW_MARKER_UNSAMPLED,
    RAW_MARKER_NO_PYTHON,
    RAW_MARKER_UNMATCHED,
};

struct raw_frame {
    uint32_t kind;  /* enum raw_frame_kind */
    uint32_t owner; /* A mapping id, a function id or an enum raw_marker. */
    uint64_t offset;
};

struct raw_stack {
    uint32_t parent; /* Less than the stack's own id; 0 at the root. */
    uint32_t frame;
};

struct raw_sample {
    uint64_t thread;
    uint64_t time_us;
    uint64_t wall_us;
    uint64_t cpu_us;
    uint32_t state; /* Bits of enum sample_state. */
    uint32_t stack;
    uint32_t tag_set;
};

/* A zeroed block is empty. */
struct sample_block {
    uint32_t first_frame_id;
    uint32_t first_stack_id;
    VECTOR(struct raw_frame) frames;
    VECTOR(struct raw_stack) stacks;
    VECTOR(struct raw_sample) samples;
};

void sample_block_deinit(struct sample_block *block);

/* Where each column, or half of a split one, ends in the buffer: they compress best apart. */
struct sample_columns {
    size_t ends[16];
    size_t count;
};

/* Appends the payload to `out`. */
struct sample_columns sample_block_encode(const struct sample_block *block, struct buffer *out);

/*
 * Replaces the block's content, from a payload of either version. Checks the limits, that parents
 * come before their children, and that times fit in signed 64-bit nanoseconds; whether ids were
 * declared is for the caller to check.
 */
MUST_USE struct error *sample_block_decode(struct sample_block *block, const void *payload,
                                           size_t size);
