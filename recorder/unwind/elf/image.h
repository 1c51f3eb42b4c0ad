/*
 * Reads a 64-bit ELF file from wherever it can still be had: from disk, from the memory of a
 * process that has it loaded, or from the head that came with its mapping. Bytes are copied, never
 * mapped, so a file that shrinks meanwhile is merely a short read.
 */
#pragma once

#include "formats/object/elf_layout.h"
#include "recorder/unwind/mapping.h"

#define MOST_TABLE_BYTES (128U << 20) /* Of unwind tables. */

struct elf_image {
    int fd; /* Borrowed, or -1. */
    uint64_t size;
    const struct buffer *head;    /* Used without a descriptor. Borrowed, or null. */
    const struct mapping *loaded; /* Read beyond the head, if not null. */
    struct elf_layout *layout;    /* Borrowed. */
};

MUST_USE bool elf_image_read(const struct elf_image *image, uint64_t offset, void *into,
                             size_t size);

/* Replaces the image's layout. False, leaving it zeroed, if this is not ELF for our machine. */
bool elf_image_read_layout(struct elf_image *image);

/* Replaces `id` with the build id; empty if there is none. */
void elf_image_read_build_id(const struct elf_image *image, struct buffer *id);

/* Loaded memory has no sections. */
MUST_USE bool elf_image_find_section(const struct elf_image *image, const char *name,
                                     Elf64_Shdr *section_ret);

/* The virtual address of a variable of this size, from either table of symbols; or 0. */
uint64_t elf_image_find_variable(const struct elf_image *image, const char *name, size_t size);

uint64_t elf_layout_bias(const struct elf_layout *layout, const struct mapping *mapping);
