#include "recorder/unwind/elf/image.h"

#include <unistd.h>

#include "formats/base/file.h"
#include "recorder/unwind/target.h"

#define MOST_SECTIONS 4096U
#define MOST_NAME_BYTES 65536U
#define MOST_SYMBOLS (1U << 22)
#define SYMBOLS_PER_READ 2048U
#define MOST_VARIABLE_NAME_BYTES 64U

static bool read_loaded(const struct elf_image *image, uint64_t offset, void *into, size_t size)
{
    uint64_t bias = elf_layout_bias(image->layout, image->loaded);
    vector_for_each (segment, &image->layout->segments) {
        uint64_t within = offset - segment->p_offset;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            size <= segment->p_filesz - within)
            return target_read_memory(image->loaded->pid, bias + segment->p_vaddr + within, into,
                                      size);
    }
    return false;
}

bool elf_image_read(const struct elf_image *image, uint64_t offset, void *into, size_t size)
{
    if (image->fd >= 0)
        return offset <= image->size && size <= image->size - offset &&
               file_read_at(image->fd, offset, into, size);
    if (image->head && offset < image->head->size && size <= image->head->size - offset) {
        memcpy(into, image->head->data + offset, size);
        return true;
    }
    return image->loaded && read_loaded(image, offset, into, size);
}

static bool read_image(const void *image, uint64_t offset, void *into, size_t size)
{
    return elf_image_read(image, offset, into, size);
}

bool elf_image_read_layout(struct elf_image *image)
{
    return elf_layout_read(image->layout, read_image, image);
}

void elf_image_read_build_id(const struct elf_image *image, struct buffer *id)
{
    struct elf_build_id found = elf_layout_read_build_id(image->layout, read_image, image);
    buffer_clear(id);
    buffer_put(id, found.bytes, found.size);
}

bool elf_image_find_section(const struct elf_image *image, const char *name,
                            Elf64_Shdr *section_ret)
{
    const Elf64_Ehdr *header = &image->layout->header;
    size_t count = header->e_shnum;
    if (header->e_shentsize != sizeof(Elf64_Shdr) || count > MOST_SECTIONS ||
        header->e_shstrndx >= count)
        return false;
    AUTO_FREE Elf64_Shdr *sections = calloc(count, sizeof(*sections));
    if (!sections || !elf_image_read(image, header->e_shoff, sections, count * sizeof(*sections)))
        return false;

    const Elf64_Shdr *table = &sections[header->e_shstrndx];
    size_t size = MIN_OF(table->sh_size, MOST_NAME_BYTES);
    AUTO_FREE char *names = calloc(size + 1, 1);
    if (!names || !elf_image_read(image, table->sh_offset, names, size))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (sections[i].sh_type != SHT_NOBITS && sections[i].sh_name < size &&
            strcmp(names + sections[i].sh_name, name) == 0) {
            *section_ret = sections[i];
            return true;
        }
    }
    return false;
}

static bool has_text_at(const struct elf_image *image, uint64_t offset, const char *text)
{
    char found[MOST_VARIABLE_NAME_BYTES];
    size_t size = strlen(text) + 1;
    return size <= sizeof(found) && elf_image_read(image, offset, found, size) &&
           memcmp(found, text, size) == 0;
}

/* Few symbols have the right type and size, so the names, which can be huge, are hardly read. */
static uint64_t search_symbols(const struct elf_image *image, const char *symbols_name,
                               const char *strings_name, const char *name, size_t size)
{
    Elf64_Shdr table;
    Elf64_Shdr strings;
    AUTO_FREE Elf64_Sym *symbols = calloc(SYMBOLS_PER_READ, sizeof(*symbols));
    if (!symbols || !elf_image_find_section(image, symbols_name, &table) ||
        !elf_image_find_section(image, strings_name, &strings))
        return 0;
    size_t total = MIN_OF(table.sh_size / sizeof(*symbols), MOST_SYMBOLS);
    for (size_t first = 0; first < total; first += SYMBOLS_PER_READ) {
        size_t count = MIN_OF(total - first, SYMBOLS_PER_READ);
        if (!elf_image_read(image, table.sh_offset + first * sizeof(*symbols), symbols,
                            count * sizeof(*symbols)))
            break;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
            if (symbol->st_size == size && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
                symbol->st_shndx != SHN_UNDEF &&
                has_text_at(image, strings.sh_offset + symbol->st_name, name))
                return symbol->st_value;
        }
    }
    return 0;
}

uint64_t elf_image_find_variable(const struct elf_image *image, const char *name, size_t size)
{
    uint64_t address = search_symbols(image, ".dynsym", ".dynstr", name, size);
    return address ? address : search_symbols(image, ".symtab", ".strtab", name, size);
}

/*
 * Segments may share a page of the file, so the offset alone does not say which one is mapped. An
 * executable one is preferred, and then one that agrees with where the file's header lies.
 */
uint64_t elf_layout_bias(const struct elf_layout *layout, const struct mapping *mapping)
{
    uint64_t file_start = mapping->start - mapping->file_offset;
    uint64_t best = file_start;
    int best_score = -1;
    const Elf64_Phdr *first = NULL;
    vector_for_each (segment, &layout->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        first = first ? first : segment;
        uint64_t lead = segment->p_offset % (uint64_t)getpagesize();
        if (mapping->file_offset - (segment->p_offset - lead) >= lead + segment->p_filesz)
            continue;
        uint64_t bias = file_start + segment->p_offset - segment->p_vaddr;
        int score = (segment->p_flags & PF_X ? 2 : 0) +
                    (bias + first->p_vaddr - first->p_offset == mapping->base);
        if (score > best_score) {
            best = bias;
            best_score = score;
        }
    }
    return best;
}
