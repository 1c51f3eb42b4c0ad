/* Little-endian ELF files of any architecture, through libelf. */
#pragma once

#include "symbolizer/object/object.h"

extern const struct object_format elf_format;
