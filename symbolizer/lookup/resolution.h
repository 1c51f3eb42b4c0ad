/* What is known about some addresses of one module. A zeroed resolution is empty. */
#pragma once

#include "formats/base/cursor.h"
#include "formats/base/interner.h"
#include "formats/base/map.h"

/* Strings are ids from resolution_add_string. Any field is 0 if unknown. */
struct resolved_frame {
    uint32_t symbol; /* As the compiler wrote it. */
    uint32_t function_file;
    uint32_t first_line;
    uint32_t file;
    uint32_t line;
    uint32_t column;
};

struct resolved_place {
    uint64_t address;
    uint64_t function_start; /* For naming an unnamed function; the address itself if unknown. */
    uint32_t first_frame;    /* The outermost; those inlined in it follow. */
    uint32_t frame_count;    /* At least 1. */
    bool is_part;            /* See name_is_part. */
};

struct resolution {
    struct interner strings;
    VECTOR(struct resolved_frame) frames;
    VECTOR(struct resolved_place) places;
    bool failed; /* Out of memory. */
};

/* Leaves the resolution empty and usable. */
void resolution_deinit(struct resolution *resolution);

/* 0 for null or "". */
uint32_t resolution_add_string(struct resolution *resolution, const char *string);

/* "" for 0. Borrowed until the next addition. */
static inline const char *resolution_string(const struct resolution *resolution, uint32_t id)
{
    return id ? interner_get(&resolution->strings, id - 1) : "";
}

/* Appends a place without frames. Frames that are added next belong to it. */
void resolution_add_place(struct resolution *resolution, uint64_t address, uint64_t function_start,
                          bool is_part);
void resolution_add_frame(struct resolution *resolution, struct resolved_frame frame);

void resolution_encode(const struct resolution *resolution, struct buffer *out);

/* Appends what was encoded. False if that is malformed, as a broken worker's reply may be. */
MUST_USE bool resolution_decode(struct resolution *resolution, struct cursor *in);
