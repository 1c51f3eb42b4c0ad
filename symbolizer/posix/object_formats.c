#include "symbolizer/object/elf.h"
#include "symbolizer/object/pe.h"

const struct object_format *const object_formats[] = {&elf_format, &pe_format, NULL};
const bool object_reads_elf = true;
