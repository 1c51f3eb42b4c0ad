/*
 * An ELF file as a process has it loaded. Memory is read rather than the file, which may be
 * deleted, replaced, or in another mount namespace.
 */
#include "recorder/linux/loaded_elf.h"

#include <gelf.h>
#include <unistd.h>

#include "formats/base/cursor.h"
#include "formats/base/hash.h"
#include "formats/object/elf_layout.h"
#include "recorder/linux/tracker.h"

#define MOST_DYNAMIC_ENTRIES 256U
#define LONGEST_HASH_CHAIN 4096U
#define LONGEST_NAME 128U

#define AUTO_LAYOUT CLEANUP(elf_layout_deinit)

/* An elf_reader over a cursor. */
static bool read_head(const void *head, uint64_t offset, void *into, size_t size)
{
    struct cursor cursor = *(const struct cursor *)head;
    cursor_seek(&cursor, offset);
    const uint8_t *bytes = cursor_bytes(&cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    return bytes != NULL;
}

struct os_witness os_mapping_witness(const struct os_mapping *mapping, const void *head,
                                     size_t size)
{
    /* What cannot be unloaded needs none, and a JIT's file changes all the time. */
    const char *name = strrchr(mapping->path, '/');
    if (mapping->kind != OS_MAPPING_FILE || mapping->is_executable || size < SELFMAG ||
        memcmp(head, ELFMAG, SELFMAG) != 0 || !name || strncmp(name, "/libc.so.", 9) == 0 ||
        strncmp(name, "/ld-linux", 9) == 0 || strncmp(name, "/ld-musl-", 9) == 0)
        return (struct os_witness){0};

    /* Without a build id, the first page has the sizes of everything, and the exported names. */
    struct os_witness witness = {.size = (uint32_t)MIN_OF(size, ARCH_PAGE_SIZE)};
    struct cursor cursor = cursor_over(head, size);
    AUTO_LAYOUT struct elf_layout layout = {0};
    elf_layout_read(&layout, read_head, &cursor);
    struct elf_build_id id = elf_layout_read_build_id(&layout, read_head, &cursor);
    if (id.size)
        witness = (struct os_witness){.address = id.offset, .size = id.size};
    witness.hash = hash_bytes(0, (const uint8_t *)head + witness.address, witness.size);
    witness.address += mapping->base;
    return witness;
}

struct exports {
    struct os_process *process;
    uint64_t bias;
    uint64_t symbols;
    uint64_t strings;
    uint64_t gnu_hash;
    uint64_t classic_hash;
};

static bool read_layout(struct os_process *process, uint64_t base, struct elf_layout *layout,
                        uint64_t *bias_ret)
{
    uint8_t head[ARCH_PAGE_SIZE];
    if (!base || !os_process_read(process, base, head, sizeof(head)))
        return false;
    struct cursor cursor = cursor_over(head, sizeof(head));
    elf_layout_read(layout, read_head, &cursor);
    const Elf64_Phdr *first = elf_layout_find(layout, PT_LOAD);
    if (first)
        *bias_ret = base - (first->p_vaddr - first->p_offset);
    return first != NULL;
}

bool loaded_elf_file_offset(struct os_process *process, uint64_t base, uint64_t address,
                            uint64_t *offset_ret)
{
    AUTO_LAYOUT struct elf_layout layout = {0};
    uint64_t bias;
    if (!read_layout(process, base, &layout, &bias))
        return false;
    vector_for_each (segment, &layout.segments) {
        uint64_t lead = segment->p_vaddr % (uint64_t)getpagesize();
        uint64_t within = address - (bias + segment->p_vaddr - lead);
        if (segment->p_type == PT_LOAD && within < lead + segment->p_filesz) {
            *offset_ret = segment->p_offset - lead + within;
            return true;
        }
    }
    return false;
}

static bool read_exports(struct os_process *process, uint64_t base, struct exports *exports)
{
    AUTO_LAYOUT struct elf_layout layout = {0};
    *exports = (struct exports){.process = process};
    const Elf64_Phdr *dynamic = read_layout(process, base, &layout, &exports->bias)
                                    ? elf_layout_find(&layout, PT_DYNAMIC)
                                    : NULL;
    if (!dynamic)
        return false;
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t count = MIN_OF(dynamic->p_memsz / sizeof(*entries), MOST_DYNAMIC_ENTRIES);
    if (!os_process_read(process, exports->bias + dynamic->p_vaddr, entries,
                         count * sizeof(*entries)))
        return false;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        /* glibc adds the bias to these as it loads the file, and musl never does. */
        uint64_t address = entries[i].d_un.d_ptr;
        address += address < base ? exports->bias : 0;
        if (entries[i].d_tag == DT_SYMTAB)
            exports->symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            exports->strings = address;
        else if (entries[i].d_tag == DT_GNU_HASH)
            exports->gnu_hash = address;
        else if (entries[i].d_tag == DT_HASH)
            exports->classic_hash = address;
    }
    return exports->symbols && exports->strings;
}

static bool check_symbol(const struct exports *exports, uint64_t index, const char *name,
                         struct os_symbol *symbol_ret)
{
    Elf64_Sym symbol;
    char found[LONGEST_NAME];
    size_t size = strlen(name) + 1;
    if (size > sizeof(found) ||
        !os_process_read(exports->process, exports->symbols + index * sizeof(symbol), &symbol,
                         sizeof(symbol)) ||
        symbol.st_shndx == SHN_UNDEF ||
        !os_process_read(exports->process, exports->strings + symbol.st_name, found, size) ||
        memcmp(found, name, size) != 0)
        return false;
    *symbol_ret = (struct os_symbol){exports->bias + symbol.st_value, symbol.st_size};
    return true;
}

/* Of a table of 32-bit words; 0 if it cannot be read. */
static uint32_t table_word(const struct exports *exports, uint64_t table, uint64_t index)
{
    uint32_t word;
    return os_process_read(exports->process, table + index * sizeof(word), &word, sizeof(word))
               ? word
               : 0;
}

static bool search_gnu_hash(const struct exports *exports, const char *name,
                            struct os_symbol *symbol_ret)
{
    struct {
        uint32_t buckets;
        uint32_t first_symbol;
        uint32_t filter_words;
        uint32_t filter_shift;
    } header;
    if (!os_process_read(exports->process, exports->gnu_hash, &header, sizeof(header)) ||
        !header.buckets)
        return false;
    uint32_t hash = (uint32_t)elf_gnu_hash(name);
    uint64_t table = exports->gnu_hash + sizeof(header) + header.filter_words * sizeof(uint64_t);
    uint64_t index = table_word(exports, table, hash % header.buckets);
    for (unsigned step = 0; index && index >= header.first_symbol && step < LONGEST_HASH_CHAIN;
         step++, index++) {
        uint32_t link = table_word(exports, table, header.buckets + index - header.first_symbol);
        if ((link | 1) == (hash | 1) && check_symbol(exports, index, name, symbol_ret))
            return true;
        if (link & 1 || !link)
            break;
    }
    return false;
}

static bool search_classic_hash(const struct exports *exports, const char *name,
                                struct os_symbol *symbol_ret)
{
    uint64_t table = exports->classic_hash;
    uint64_t buckets = table_word(exports, table, 0);
    uint64_t index = buckets ? table_word(exports, table, 2 + elf_hash(name) % buckets) : 0;
    for (unsigned step = 0; index && step < LONGEST_HASH_CHAIN; step++) {
        if (check_symbol(exports, index, name, symbol_ret))
            return true;
        index = table_word(exports, table, 2 + buckets + index);
    }
    return false;
}

bool os_mapping_find_export(struct os_process *process, const struct os_mapping *mapping,
                            const char *name, struct os_symbol *symbol_ret)
{
    struct exports exports;
    if (!read_exports(process, mapping->base, &exports))
        return false;
    return exports.gnu_hash ? search_gnu_hash(&exports, name, symbol_ret)
                            : search_classic_hash(&exports, name, symbol_ret);
}

static bool search_symbol_table(Elf *elf, Elf_Scn *section, size_t strings, const char *name,
                                struct os_symbol *symbol_ret)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *found = elf_strptr(elf, strings, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF && found && strcmp(found, name) == 0) {
            *symbol_ret = (struct os_symbol){symbol.st_value, symbol.st_size};
            return true;
        }
    }
    return false;
}

static bool search_file(Elf *elf, const char *name, struct os_symbol *symbol_ret)
{
    size_t section_names;
    if (elf_getshdrstrndx(elf, &section_names) < 0)
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *found = elf_strptr(elf, section_names, header.sh_name);
        if (name[0] == '.' && found && strcmp(found, name) == 0) {
            *symbol_ret = (struct os_symbol){header.sh_addr, header.sh_size};
            return true;
        }
        if (name[0] != '.' && header.sh_type == SHT_SYMTAB)
            return search_symbol_table(elf, section, header.sh_link, name, symbol_ret);
    }
    return false;
}

bool os_mapping_find_private(struct os_process *process, const struct os_mapping *mapping,
                             const char *name, struct os_symbol *symbol_ret)
{
    AUTO_LAYOUT struct elf_layout layout = {0};
    uint64_t bias;
    if (!mapping->is_executable || !read_layout(process, mapping->base, &layout, &bias))
        return false;
    CLEANUP(kernel_close)
    int fd = procfs_open(process->pid, procfs_in_task(process->living_tid, "exe").text);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_found = elf && search_file(elf, name, symbol_ret);
    elf_end(elf);
    if (is_found)
        symbol_ret->address += bias;
    return is_found;
}
