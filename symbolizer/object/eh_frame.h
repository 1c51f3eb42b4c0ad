/* The bounds of functions, from the unwind tables that even a stripped ELF file keeps. */
#pragma once

#include "formats/base/cursor.h"
#include "symbolizer/object/symbol_table.h"

/* Appends an unnamed symbol for each entry of the section at `address`. False: out of memory. */
MUST_USE bool eh_frame_add_bounds(struct cursor section, uint64_t address, uint8_t address_size,
                                  struct symbol_table *table);
