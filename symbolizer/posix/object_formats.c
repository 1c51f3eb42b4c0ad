#include "symbolizer/object/elf.h"

const struct object_format *const object_formats[] = {&elf_format, NULL};
