/*
 * libdw takes its tables only from an ELF file, and reads all of one that has no section headers.
 * So it is handed a file made here, of .eh_frame and its search index alone.
 */
#include "recorder/unwind/elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "formats/base/cursor.h"
#include "recorder/unwind/elf/cfi_rule.h"

#define MOST_TABLE_BYTES (128U << 20)

/* libdw's memory grows with the instructions of an entry. Real ones have a few kilobytes. */
#define MOST_ENTRY_BYTES (128U << 10)

#define SECTION_NAMES "\0.eh_frame\0.eh_frame_hdr"

struct extent {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
};

struct made_headers {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    char names[32];
};

static struct extent find_index(const struct elf_layout *layout)
{
    vector_for_each (segment, &layout->segments) {
        if (segment->p_type == PT_GNU_EH_FRAME && segment->p_filesz <= MOST_TABLE_BYTES)
            return (struct extent){segment->p_offset, segment->p_vaddr, segment->p_filesz};
    }
    return (struct extent){0};
}

/* Without section headers the index gives the start, and the segment's end is a bound. */
static struct extent find_entries(const struct elf_image *image, struct extent index)
{
    Elf64_Shdr section;
    if (elf_image_find_section(image, ".eh_frame", &section))
        return (struct extent){section.sh_offset, section.sh_addr, section.sh_size};

    uint8_t start[8];
    if (index.size < sizeof(start) || !elf_image_read(image, index.offset, start, sizeof(start)) ||
        start[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return (struct extent){0};
    struct cursor pointer = cursor_over(start + 4, 4);
    uint64_t address = index.address + 4 + (uint64_t)(int32_t)cursor_u32(&pointer);
    const Elf64_Phdr *segment = elf_layout_find_load(image->layout, address);
    if (!segment)
        return (struct extent){0};
    uint64_t within = address - segment->p_vaddr;
    return (struct extent){segment->p_offset + within, address, segment->p_filesz - within};
}

/* Blanks the entries that are too long. */
static void disarm_entries(uint8_t *entries, size_t size)
{
    struct cursor cursor = cursor_over(entries, size);
    while (cursor_left(&cursor)) {
        uint32_t length = cursor_u32(&cursor);
        size_t start = cursor.offset;
        if (cursor_bytes(&cursor, length) && length > MOST_ENTRY_BYTES)
            memset(entries + start + 4, 0, length - 4);
    }
}

static Elf64_Shdr section_for(uint32_t name, size_t offset, struct extent extent)
{
    return (Elf64_Shdr){.sh_name = name,
                        .sh_type = SHT_PROGBITS,
                        .sh_flags = SHF_ALLOC,
                        .sh_addr = extent.address,
                        .sh_offset = offset,
                        .sh_size = extent.size,
                        .sh_addralign = 1};
}

static struct made_headers make_headers(struct extent index, struct extent entries)
{
    struct made_headers made = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct made_headers, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 1},
        .names = SECTION_NAMES,
    };
    made.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct made_headers, names),
                                    .sh_size = sizeof(SECTION_NAMES)};
    /* libdw notices the index only if it comes first. */
    if (index.size)
        made.sections[2] = section_for(1 + sizeof(".eh_frame"), sizeof(made), index);
    made.sections[3] = section_for(1, sizeof(made) + index.size, entries);
    return made;
}

void eh_frame_init(struct eh_frame *table, const struct elf_image *image)
{
    *table = (struct eh_frame){0};
    struct extent index = find_index(image->layout);
    struct extent entries = find_entries(image, index);
    if (!entries.size || entries.size > MOST_TABLE_BYTES)
        return;

    struct made_headers made = make_headers(index, entries);
    size_t size = sizeof(made) + index.size + entries.size;
    AUTO_FREE uint8_t *file = malloc(size);
    if (!file)
        return;
    uint8_t *copy = file + sizeof(made) + index.size;
    memcpy(file, &made, sizeof(made));
    if ((index.size && !elf_image_read(image, index.offset, file + sizeof(made), index.size)) ||
        !elf_image_read(image, entries.offset, copy, entries.size))
        return;
    disarm_entries(copy, entries.size);

    elf_version(EV_CURRENT);
    *table = (struct eh_frame){TAKE(file), copy, entries.size, entries.address, NULL, NULL};
    table->elf = elf_memory((char *)table->file, size);
    table->cfi = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
}

void eh_frame_deinit(struct eh_frame *table)
{
    if (table->cfi)
        dwarf_cfi_end(table->cfi);
    if (table->elf)
        elf_end(table->elf);
    free(table->file);
    *table = (struct eh_frame){0};
}

void eh_frame_find_rule(struct eh_frame *table, uint64_t address, struct frame_rule *rule_ret)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!table->cfi || dwarf_cfi_addrframe(table->cfi, address, &frame) != 0 ||
        !cfi_rule_compile(frame, address, rule_ret))
        *rule_ret = (struct frame_rule){0};
}

/* libdw does not tell an entry's range. Compilers write it as two 32-bit numbers, pc-relative. */
uint64_t eh_frame_find_function(const struct eh_frame *table, uint64_t address)
{
    struct cursor cursor = cursor_over(table->entries, table->size);
    while (cursor_left(&cursor)) {
        uint32_t length = cursor_u32(&cursor);
        uint64_t start = table->address + cursor.offset + 4;
        struct cursor entry = cursor_over(cursor_bytes(&cursor, length), length);
        bool describes_code = cursor_u32(&entry) != 0;
        start += (uint64_t)(int32_t)cursor_u32(&entry);
        if (describes_code && address - start < cursor_u32(&entry))
            return start;
    }
    return 0;
}
