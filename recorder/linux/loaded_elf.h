/* What the rest of this folder needs of loaded_elf.c, beside what os.h declares. */
#pragma once

#include "recorder/os.h"

/*
 * Where in its file the page at an address comes from. False unless an ELF header is loaded at
 * `base`, and one of its segments covers that page.
 */
MUST_USE bool loaded_elf_file_offset(struct os_process *process, uint64_t base, uint64_t address,
                                     uint64_t *offset_ret);
