/*
 * .debug_frame, where compilers put unwind tables when they are told to make none for run time, and
 * where Go and musl's debug files have theirs.
 */
#pragma once

#include "recorder/unwind/elf/image.h"

/*
 * Appends the image's .debug_frame, rewritten as an .eh_frame that lies at address 0. Appends
 * nothing if there is none, and leaves out the entries that cannot be read.
 */
void debug_frame_read(const struct elf_image *image, struct buffer *out);
