/* A copy of a file's .eh_frame, which libdw reads. Addresses are ELF virtual addresses. */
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

/* Leaves the table empty if the image has none that can be read. */
void eh_frame_init(struct eh_frame *table, const struct elf_image *image);

/* Leaves the table empty and usable. */
void eh_frame_deinit(struct eh_frame *table);

void eh_frame_find_rule(struct eh_frame *table, uint64_t address, struct frame_rule *rule_ret);

/* For an address that has a rule, where its function starts. */
uint64_t eh_frame_find_function(const struct eh_frame *table, uint64_t address);
