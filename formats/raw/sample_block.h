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

/* Appends the payload to `out`. */
void sample_block_encode(const struct sample_block *block, struct buffer *out);

/*
 * Replaces the block's content. Checks the limits, that parents come before their children, and
 * that times fit in signed 64-bit nanoseconds; whether ids were declared is for the caller to
 * check.
 */
MUST_USE struct error *sample_block_decode(struct sample_block *block, const void *payload,
                                           size_t size);
