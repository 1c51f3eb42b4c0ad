/* The headers of a 64-bit little-endian ELF file, read from wherever the caller has its bytes. */
#pragma once

#include <elf.h>

#include "formats/base/vector.h"

/* What says where things are. A zeroed layout is that of no ELF file. */
struct elf_layout {
    Elf64_Ehdr header;
    VECTOR(Elf64_Phdr) segments;
};

/* Copies bytes from an offset in the file. False unless all were there. */
typedef bool elf_reader(const void *source, uint64_t offset, void *into, size_t size);

/* Replaces the layout. False, leaving it that of no file, if this is not such a file. */
bool elf_layout_read(struct elf_layout *layout, elf_reader *read, const void *source);
void elf_layout_deinit(struct elf_layout *layout);

/* The first segment of a type, or null. */
const Elf64_Phdr *elf_layout_find(const struct elf_layout *layout, uint32_t type);

/* The loaded segment whose bytes in the file include the virtual address, or null. */
const Elf64_Phdr *elf_layout_find_load(const struct elf_layout *layout, uint64_t address);

#define ELF_LONGEST_BUILD_ID 64U

struct elf_build_id {
    uint64_t offset; /* In the file. */
    uint32_t size;   /* 0 if there is none. */
    uint8_t bytes[ELF_LONGEST_BUILD_ID];
};

struct elf_build_id elf_layout_read_build_id(const struct elf_layout *layout, elf_reader *read,
                                             const void *source);
