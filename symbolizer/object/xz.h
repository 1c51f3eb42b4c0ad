/* MiniDebugInfo's compression. */
#pragma once

#include "formats/base/buffer.h"

#define MAX_MINI_DEBUG_INFO_BYTES (256U << 20)

/* Appends the content of an xz stream. False if it is damaged, or this build lacks liblzma. */
MUST_USE bool decompress_xz(const uint8_t *stored, size_t stored_size, struct buffer *out);
