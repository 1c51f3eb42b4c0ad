#include "symbolizer/object/pe.h"

/* libelf does not build for Windows. */
const struct object_format *const object_formats[] = {&pe_format, NULL};
const bool object_reads_elf = false;
