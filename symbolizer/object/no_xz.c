/* Takes the place of xz.c in a build without liblzma. */
#include "symbolizer/object/xz.h"

bool decompress_xz(const uint8_t *stored, size_t stored_size, struct buffer *out)
{
    (void)stored;
    (void)stored_size;
    (void)out;
    return false;
}
