#include "symbolizer/object/elf.h"

#include <gelf.h>

#include "formats/base/map.h"
#include "symbolizer/object/eh_frame.h"
#include "symbolizer/object/machine.h"
#include "symbolizer/object/relocate.h"
#include "symbolizer/object/xz.h"

enum {
    PLT_ENTRY_SIZE = 16,
};

struct elf_file {
    Elf *elf;
    const struct machine *machine; /* Null if it is not one of ours. */
    VECTOR(char *) made_names;
    struct buffer relocated;  /* The bytes of an object that a JIT loaded. */
    struct buffer mini_bytes; /* MiniDebugInfo: an ELF file within this one. */
    struct object *mini;
};

/* Takes the name. Null when out of memory. */
static const char *keep_name(struct elf_file *file, struct buffer *name)
{
    buffer_put_u8(name, 0);
    char *text = name->failed ? NULL : strdup((const char *)name->data);
    buffer_deinit(name);
    if (text && !vector_append(&file->made_names, text))
        free(TAKE(text));
    return text;
}

static struct cursor file_range(const struct object *object, uint64_t offset, uint64_t size)
{
    struct cursor file = cursor_over(object->bytes, object->size);
    cursor_seek(&file, offset);
    const uint8_t *bytes = cursor_bytes(&file, size);
    return cursor_over(bytes, bytes ? size : 0);
}

static void find_build_id(struct object *object, struct cursor notes, uint64_t alignment)
{
    uint64_t padding = alignment == 8 ? 7 : 3;
    while (cursor_left(&notes) && !object->build_id.len) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_bytes(&notes, name_size);
        cursor_bytes(&notes, -notes.offset & padding);
        const uint8_t *content = cursor_bytes(&notes, size);
        if (content && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
            object->build_id = (ProtobufCBinaryData){size, (uint8_t *)content};
        cursor_bytes(&notes, -notes.offset & padding);
    }
}

static void set_stored(struct object_section *section, struct cursor *content)
{
    section->data = NULL;
    section->stored_size = cursor_left(content);
    section->stored = cursor_bytes(content, section->stored_size);
}

static void read_compression_header(const struct object *object, struct object_section *section,
                                    struct cursor content)
{
    section->compression = compression_take_header(&content, object->address_size, &section->size);
    set_stored(section, &content);
}

/* .zdebug_NAME becomes .debug_NAME. */
static void read_zdebug_header(struct elf_file *file, struct object_section *section,
                               struct cursor content)
{
    struct buffer name = {0};
    buffer_printf(&name, ".%s", section->name + 2);
    section->name = keep_name(file, &name);
    section->compression = compression_take_zdebug_header(&content, &section->size);
    set_stored(section, &content);
}

static bool add_section(struct object *object, const GElf_Shdr *header, const char *name)
{
    struct cursor content = {0};
    if (header->sh_type != SHT_NOBITS)
        content = file_range(object, header->sh_offset, header->sh_size);
    struct object_section section = {
        .name = name,
        .address = header->sh_addr,
        .size = header->sh_size,
        .data = content.size ? content.data : NULL,
        .is_code = header->sh_flags & SHF_EXECINSTR,
    };
    if (header->sh_type == SHT_NOTE)
        find_build_id(object, content, header->sh_addralign);
    if (header->sh_flags & SHF_COMPRESSED)
        read_compression_header(object, &section, content);
    else if (strncmp(name, ".zdebug_", 8) == 0)
        read_zdebug_header(object->state, &section, content);
    return section.name && vector_append(&object->sections, section);
}

static bool read_headers(struct object *object, Elf *elf)
{
    size_t names = 0;
    (void)elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && !add_section(object, &header, name))
            return false;
    }
    GElf_Phdr segment;
    for (int i = 0; !object->build_id.len && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            find_build_id(object, file_range(object, segment.p_offset, segment.p_filesz),
                          segment.p_align);
    }
    return true;
}

/* Puts a relocated copy in the place of a JIT's object. False when out of memory. */
static bool relocate_if_loaded(struct object *object, struct elf_file *file)
{
    struct cursor header = cursor_over(object->bytes, object->size);
    cursor_seek(&header, offsetof(Elf64_Ehdr, e_type));
    if (!object->is_loaded || cursor_u16(&header) != ET_REL || !machine_find(cursor_u16(&header)))
        return true;
    buffer_put(&file->relocated, object->bytes, object->size);
    if (file->relocated.failed)
        return false;
    relocate_object(file->relocated.data, file->relocated.size);
    object->bytes = file->relocated.data;
    return true;
}

static bool open_elf(struct object *object)
{
    struct elf_file *file = object->state = calloc(1, sizeof(*file));
    if (!file || elf_version(EV_CURRENT) == EV_NONE || !relocate_if_loaded(object, file))
        return false;
    /* libelf does not write to the image, since nothing here asks it to. */
    file->elf = elf_memory((char *)object->bytes, object->size);
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    file->machine = machine_find(header.e_machine);
    object->address_size = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    return read_headers(object, file->elf);
}

static void close_elf(struct object *object)
{
    struct elf_file *file = object->state;
    if (!file)
        return;
    object_destroy(file->mini);
    buffer_deinit(&file->mini_bytes);
    vector_for_each (name, &file->made_names)
        free(*name);
    vector_deinit(&file->made_names);
    elf_end(file->elf);
    buffer_deinit(&file->relocated);
    free(file);
}

static bool matches(const struct object *object, const Raw__Mapping *mapping)
{
    if (mapping->build_id.len)
        return object_has_build_id(object, mapping->build_id);
    return !object->build_id.len && object->path && mapping->content_id.len == CONTENT_ID_SIZE &&
           memcmp(mapping->content_id.data, object->content_id, CONTENT_ID_SIZE) == 0;
}

static bool add_table(struct object *object, Elf_Scn *section, const GElf_Shdr *header,
                      struct symbol_table *table)
{
    const struct elf_file *file = object->state;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        bool is_function =
            type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && entry.st_size && object_holds_code(object, entry.st_value));
        if (!is_function || entry.st_shndx == SHN_UNDEF)
            continue;
        struct symbol symbol = {
            .start = entry.st_value,
            .size = entry.st_size,
            .name = elf_strptr(file->elf, header->sh_link, entry.st_name),
            .rank = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
        };
        if (symbol.name && symbol.name[0] && !vector_append(&table->symbols, symbol))
            return false;
    }
    return true;
}

/* Maps the addresses of global offset table slots to the names of the functions put there. */
static bool add_slot_names(const struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
                           struct map *slots)
{
    Elf *elf = file->elf;
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbols_header;
    if (!gelf_getshdr(symbols, &symbols_header))
        return true;
    Elf_Data *symbol_data = elf_getdata(symbols, NULL);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if ((type != file->machine->jump_slot && type != file->machine->global_slot) ||
            !gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
        if (name && name[0] && relocation.r_offset != MAP_NO_KEY &&
            !map_put(slots, relocation.r_offset, (uintptr_t)name))
            return false;
    }
    return true;
}

static bool add_stubs(struct object *object, const GElf_Shdr *header, const struct map *slots,
                      struct symbol_table *table)
{
    const struct elf_file *file = object->state;
    struct cursor stubs = file_range(object, header->sh_offset, header->sh_size);
    uint64_t size = header->sh_entsize >= 8 ? header->sh_entsize : PLT_ENTRY_SIZE;
    for (const uint8_t *stub; (stub = cursor_bytes(&stubs, size));) {
        struct symbol symbol = {.start = header->sh_addr + stubs.offset - size, .size = size};
        const char *target = map_find_pointer(
            slots, file->machine->stub_slot(cursor_over(stub, size), symbol.start));
        if (!target)
            continue;
        struct buffer name = {0};
        buffer_printf(&name, "%s@plt", target);
        symbol.name = keep_name(object->state, &name);
        if (!symbol.name || !vector_append(&table->symbols, symbol))
            return false;
    }
    return true;
}

static bool add_own_symbols(struct object *object, struct symbol_table *table)
{
    const struct elf_file *file = object->state;
    CLEANUP(map_deinit) struct map slots = {0};
    bool is_ok = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; is_ok && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            is_ok = add_table(object, section, &header, table);
        else if (header.sh_type == SHT_RELA && file->machine && (header.sh_flags & SHF_ALLOC))
            is_ok = add_slot_names(file, section, &header, &slots);
    }
    size_t names = 0;
    (void)elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; is_ok && (section = elf_nextscn(file->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (file->machine && name && strncmp(name, ".plt", 4) == 0 &&
            header.sh_type == SHT_PROGBITS)
            is_ok = add_stubs(object, &header, &slots, table);
    }
    return is_ok;
}

static bool add_symbols(struct object *object, struct symbol_table *table)
{
    struct elf_file *file = object->state;
    struct cursor mini = object_read(object, ".gnu_debugdata");
    if (mini.size && !file->mini && decompress_xz(mini.data, mini.size, &file->mini_bytes))
        file->mini = object_open_image(file->mini_bytes.data, file->mini_bytes.size);
    if (file->mini && file->mini->format == &elf_format && !add_own_symbols(file->mini, table))
        return false;
    return add_own_symbols(object, table);
}

static bool add_bounds(struct object *object, struct symbol_table *table)
{
    struct object_section *section = object_find_section(object, ".eh_frame");
    return !section || eh_frame_add_bounds(object_read_section(object, section), section->address,
                                           object->address_size, table);
}

const struct object_format elf_format = {open_elf, close_elf, matches, add_symbols, add_bounds};
