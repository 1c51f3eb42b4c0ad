#include "symbolizer/object/relocate.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

#include "symbolizer/object/machine.h"

struct image {
    uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
    uint64_t budget; /* Sections could share one huge table, and make the work quadratic. */
};

/* Null unless all of the range is in the image. */
static uint8_t *range_at(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

static bool get_section(const struct image *image, size_t number, Elf64_Shdr *section_ret)
{
    const uint8_t *table =
        range_at(image, image->header.e_shoff, image->header.e_shnum * sizeof(*section_ret));
    if (!table || number >= image->header.e_shnum)
        return false;
    memcpy(section_ret, table + number * sizeof(*section_ret), sizeof(*section_ret));
    return true;
}

/* Null unless those bytes are in the section. */
static uint8_t *bytes_in(const struct image *image, const Elf64_Shdr *section, uint64_t offset,
                         size_t size)
{
    uint8_t *content = range_at(image, section->sh_offset, section->sh_size);
    return content && offset <= section->sh_size && size <= section->sh_size - offset
               ? content + offset
               : NULL;
}

static uint8_t *take_entry(struct image *image, const Elf64_Shdr *table, size_t number, void *into,
                           size_t size)
{
    uint8_t *entry = image->budget ? bytes_in(image, table, number * size, size) : NULL;
    if (entry) {
        memcpy(into, entry, size);
        image->budget--;
    }
    return entry;
}

static void place_symbols(struct image *image, const Elf64_Shdr *table)
{
    Elf64_Sym symbol;
    uint8_t *entry;
    for (size_t i = 0; (entry = take_entry(image, table, i, &symbol, sizeof(symbol))); i++) {
        Elf64_Shdr section;
        /* What refers to a debug section is an offset, wherever that section was loaded. */
        if (get_section(image, symbol.st_shndx, &section) && section.sh_flags & SHF_ALLOC)
            symbol.st_value += section.sh_addr;
        memcpy(entry, &symbol, sizeof(symbol));
    }
}

static void apply_relocations(struct image *image, const Elf64_Shdr *table)
{
    Elf64_Shdr symbols;
    Elf64_Shdr target;
    Elf64_Rela relocation;
    const struct machine *machine = machine_find(image->header.e_machine);
    if (!machine || !get_section(image, table->sh_link, &symbols) ||
        !get_section(image, table->sh_info, &target) || target.sh_flags & SHF_ALLOC)
        return;
    for (size_t i = 0; take_entry(image, table, i, &relocation, sizeof(relocation)); i++) {
        uint64_t type = ELF64_R_TYPE(relocation.r_info);
        size_t size = type == machine->absolute_64 ? 8 : 4;
        uint8_t *place = bytes_in(image, &target, relocation.r_offset, size);
        Elf64_Sym symbol;
        if (!place || (type != machine->absolute_64 && type != machine->absolute_32) ||
            !take_entry(image, &symbols, ELF64_R_SYM(relocation.r_info), &symbol, sizeof(symbol)))
            continue;
        uint64_t value = symbol.st_value + (uint64_t)relocation.r_addend;
        memcpy(place, &value, size);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `image`. */
void relocate_object(uint8_t *bytes, size_t size)
{
    struct image image = {.bytes = bytes, .size = size, .budget = size};
    Elf64_Shdr section;
    if (size < sizeof(image.header))
        return;
    memcpy(&image.header, bytes, sizeof(image.header));
    for (size_t i = 0; get_section(&image, i, &section); i++) {
        if (section.sh_type == SHT_SYMTAB)
            place_symbols(&image, &section);
    }
    for (size_t i = 0; get_section(&image, i, &section); i++) {
        if (section.sh_type == SHT_RELA)
            apply_relocations(&image, &section);
    }
}
