#include "formats/object/elf_layout.h"

#include "formats/base/cursor.h"

#define MOST_SEGMENTS 256U
#define MOST_NOTE_BYTES 4096U

bool elf_layout_read(struct elf_layout *layout, elf_reader *read, const void *source)
{
    Elf64_Ehdr *header = &layout->header;
    layout->segments.count = 0;
    if (read(source, 0, header, sizeof(*header)) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
        header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
        header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum &&
        header->e_phnum <= MOST_SEGMENTS && vector_resize(&layout->segments, header->e_phnum) &&
        read(source, header->e_phoff, layout->segments.items, header->e_phnum * sizeof(Elf64_Phdr)))
        return true;
    layout->segments.count = 0;
    *header = (Elf64_Ehdr){0};
    return false;
}

void elf_layout_deinit(struct elf_layout *layout)
{
    vector_deinit(&layout->segments);
}

const Elf64_Phdr *elf_layout_find(const struct elf_layout *layout, uint32_t type)
{
    vector_for_each (segment, &layout->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

const Elf64_Phdr *elf_layout_find_load(const struct elf_layout *layout, uint64_t address)
{
    vector_for_each (segment, &layout->segments) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

static void skip_padding(struct cursor *cursor, size_t alignment)
{
    cursor_bytes(cursor, -cursor->offset % alignment);
}

static struct elf_build_id find_build_id(const Elf64_Phdr *segment, struct cursor notes)
{
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    while (cursor_left(&notes)) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_bytes(&notes, name_size);
        skip_padding(&notes, alignment);
        struct elf_build_id id = {.offset = segment->p_offset + notes.offset, .size = size};
        const uint8_t *content = cursor_bytes(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0 && size <= sizeof(id.bytes)) {
            memcpy(id.bytes, content, size);
            return id;
        }
        skip_padding(&notes, alignment);
    }
    return (struct elf_build_id){0};
}

struct elf_build_id elf_layout_read_build_id(const struct elf_layout *layout, elf_reader *read,
                                             const void *source)
{
    struct elf_build_id id = {0};
    vector_for_each (segment, &layout->segments) {
        uint8_t notes[MOST_NOTE_BYTES];
        size_t size = MIN_OF(segment->p_filesz, sizeof(notes));
        if (!id.size && segment->p_type == PT_NOTE && read(source, segment->p_offset, notes, size))
            id = find_build_id(segment, cursor_over(notes, size));
    }
    return id;
}
