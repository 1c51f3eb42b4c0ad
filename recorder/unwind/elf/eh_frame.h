/* A file's unwind table in the form of .eh_frame, which libdw reads. Addresses are ELF virtual
 * addresses. */
#pragma once

#include "recorder/unwind/elf/image.h"
#include "recorder/unwind/frame_rule.h"

/* A zeroed table is empty. */
struct eh_frame {
    struct buffer file; /* A small ELF file of just the tables. */
    struct bytes entries;
    uint64_t entries_address;
    struct bytes rows; /* Of the index, by address: a function's start and its entry. */
    uint64_t rows_base;
    struct Elf *elf;
    struct Dwarf_CFI_s *cfi;
};

/* These leave the table empty if the image has no such section that can be read. */
void eh_frame_init(struct eh_frame *table, const struct elf_image *image);
void eh_frame_init_from_debug_frame(struct eh_frame *table, const struct elf_image *image);

/* Leaves the table empty and usable. */
void eh_frame_deinit(struct eh_frame *table);

void eh_frame_find_rule(struct eh_frame *table, uint64_t address, struct frame_rule *rule_ret);

/* Where the last function that starts at or before the address does so, or 0. */
uint64_t eh_frame_find_function(const struct eh_frame *table, uint64_t address);
