/* Finds the call instructions in a code object's bytecode. */
#pragma once

#include "formats/base/buffer.h"

#define BYTECODE_UNIT 2

/*
 * Appends two 32-bit byte offsets for each call: where it starts, and where its inline cache ends.
 * `opcodes` is that of struct layout_row.
 */
void bytecode_put_calls(const char *opcodes, const uint8_t *bytecode, size_t size,
                        struct buffer *out);
