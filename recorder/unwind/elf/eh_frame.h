/* A copy of a file's .eh_frame, which libdw reads. Addresses are ELF virtual addresses. */
#pragma once

#include "recorder/unwind/elf/image.h"
#include "recorder/unwind/frame_rule.h"

/* A zeroed table is empty. */
struct eh_frame {
    uint8_t *file; /* Owned: a small ELF file of just the tables. */
    const uint8_t *entries;
    size_t size;
    uint64_t address;
    struct Elf *elf;
    struct Dwarf_CFI_s *cfi;
};

/* Leaves the table empty if the image has none that can be read. */
void eh_frame_init(struct eh_frame *table, const struct elf_image *image);

/* Leaves the table empty and usable. */
void eh_frame_deinit(struct eh_frame *table);

void eh_frame_find_rule(struct eh_frame *table, uint64_t address, struct frame_rule *rule_ret);

/* Where the entry that covers the address starts, or 0. Looks at every entry. */
uint64_t eh_frame_find_function(const struct eh_frame *table, uint64_t address);
