/* Headers, sections and .pdata, after Microsoft's "PE Format" and "x64 exception handling". */
#include "formats/object/pe.h"

#include <string.h>

#include "formats/base/cursor.h"
#include "formats/base/file.h"

#define MACHINE_X86_64 0x8664
#define MAGIC_PE32_PLUS 0x20b
#define FILE_HEADER_SIZE 24 /* With the signature. */
#define SECTION_HEADER_SIZE 40
#define SECTION_EXECUTES 0x20000000U
#define DIRECTORIES_OFFSET 112
#define DEBUG_ENTRY_SIZE 28
#define MOST_DEBUG_ENTRIES 32U
#define DEBUG_CODEVIEW 2
#define UNWIND_IS_CHAINED 4

enum directory {
    DIRECTORY_EXPORTS = 0,
    DIRECTORY_FUNCTIONS = 3,
    DIRECTORY_DEBUG = 6,
};

bool pe_read_from_cursor(void *context, uint64_t offset, void *into, size_t size)
{
    struct cursor cursor = *(const struct cursor *)context;
    cursor_seek(&cursor, offset);
    const uint8_t *bytes = cursor_bytes(&cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    return !cursor.failed;
}

bool pe_read_from_file(void *context, uint64_t offset, void *into, size_t size)
{
    return file_read_at(*(const int *)context, offset, into, size);
}

static uint32_t u32_at(struct cursor *cursor, size_t offset)
{
    cursor_seek(cursor, offset);
    return cursor_u32(cursor);
}

static struct pe_range get_directory(struct cursor optional, enum directory directory)
{
    if (u32_at(&optional, DIRECTORIES_OFFSET - 4) <= (uint32_t)directory)
        return (struct pe_range){0};
    uint32_t address = u32_at(&optional, DIRECTORIES_OFFSET + 8 * directory);
    return (struct pe_range){address, cursor_u32(&optional)};
}

static bool read_optional_header(struct pe_image *image, size_t size)
{
    uint8_t bytes[DIRECTORIES_OFFSET + 8 * (DIRECTORY_DEBUG + 1)];
    struct cursor header = cursor_over(bytes, MIN_OF(size, sizeof(bytes)));
    if (!image->source.read(image->source.context,
                            (uint64_t)image->header_offset + FILE_HEADER_SIZE, bytes,
                            header.size) ||
        cursor_u16(&header) != MAGIC_PE32_PLUS)
        return false;
    image->entry = u32_at(&header, 16);
    cursor_seek(&header, 24);
    image->preferred_base = cursor_u64(&header);
    image->image_size = u32_at(&header, 56);
    image->headers_size = cursor_u32(&header);
    image->checksum = cursor_u32(&header);
    image->exports = get_directory(header, DIRECTORY_EXPORTS);
    image->functions = get_directory(header, DIRECTORY_FUNCTIONS);
    image->debug = get_directory(header, DIRECTORY_DEBUG);
    return !header.failed;
}

static bool read_sections(struct pe_image *image, uint64_t offset)
{
    uint8_t bytes[PE_MAX_SECTIONS][SECTION_HEADER_SIZE];
    if (image->section_count > PE_MAX_SECTIONS ||
        !image->source.read(image->source.context, offset, bytes,
                            image->section_count * SECTION_HEADER_SIZE))
        return false;
    for (size_t i = 0; i < image->section_count; i++) {
        struct cursor header = cursor_over(bytes[i], SECTION_HEADER_SIZE);
        struct pe_section *section = &image->sections[i];
        memcpy(section->name, bytes[i], sizeof(section->name) - 1);
        section->size = u32_at(&header, 8);
        section->address = cursor_u32(&header);
        uint32_t file_size = cursor_u32(&header);
        section->file_size = MIN_OF(file_size, section->size);
        section->file_offset = cursor_u32(&header);
        section->is_code = u32_at(&header, 36) & SECTION_EXECUTES;
    }
    return true;
}

bool pe_open(struct pe_source source, struct pe_image *image_ret)
{
    uint8_t bytes[64];
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    *image_ret = (struct pe_image){.source = source};
    if (!source.read(source.context, 0, bytes, sizeof(bytes)) || memcmp(bytes, "MZ", 2) != 0)
        return false;
    image_ret->header_offset = u32_at(&header, 60);
    if (!source.read(source.context, image_ret->header_offset, bytes, FILE_HEADER_SIZE) ||
        memcmp(bytes, "PE\0\0", 4) != 0)
        return false;
    cursor_seek(&header, 4);
    uint16_t machine = cursor_u16(&header);
    image_ret->section_count = cursor_u16(&header);
    image_ret->time_stamp = cursor_u32(&header);
    image_ret->symbols_offset = cursor_u32(&header);
    image_ret->symbol_count = cursor_u32(&header);
    uint16_t optional_size = cursor_u16(&header);
    return machine == MACHINE_X86_64 && read_optional_header(image_ret, optional_size) &&
           read_sections(image_ret,
                         (uint64_t)image_ret->header_offset + FILE_HEADER_SIZE + optional_size);
}

const struct pe_section *pe_find_section(const struct pe_image *image, uint32_t address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        if (address >= section->address && address - section->address < section->size)
            return section;
    }
    return NULL;
}

bool pe_read(const struct pe_image *image, uint32_t address, void *into, size_t size)
{
    const struct pe_source *source = &image->source;
    const struct pe_section *section = pe_find_section(image, address);
    if (!section)
        return (uint64_t)address + size <= image->headers_size &&
               source->read(source->context, address, into, size);
    uint32_t within = address - section->address;
    if (size > section->size - within)
        return false;
    if (source->is_loaded)
        return source->read(source->context, address, into, size);
    size_t stored = within < section->file_size ? MIN_OF(size, section->file_size - within) : 0;
    memset((uint8_t *)into + stored, 0, size - stored);
    return !stored ||
           source->read(source->context, (uint64_t)section->file_offset + within, into, stored);
}

bool pe_read_string(const struct pe_image *image, uint32_t address, struct buffer *text)
{
    const struct pe_section *section = pe_find_section(image, address);
    size_t left = section ? MIN_OF(section->size - (address - section->address), PE_MAX_NAME) : 0;
    buffer_clear(text);
    while (left) {
        char part[128];
        size_t size = MIN_OF(left, sizeof(part));
        if (!pe_read(image, address + (uint32_t)text->size, part, size))
            return false;
        size_t length = strnlen(part, size);
        buffer_put(text, part, length);
        if (length < size)
            return !text->failed;
        left -= size;
    }
    return false;
}

bool pe_read_codeview(const struct pe_image *image, struct pe_codeview *codeview_ret,
                      struct buffer *path)
{
    for (uint32_t i = 0; i < MIN_OF(image->debug.size / DEBUG_ENTRY_SIZE, MOST_DEBUG_ENTRIES);
         i++) {
        uint8_t bytes[DEBUG_ENTRY_SIZE];
        struct cursor cursor = cursor_over(bytes, sizeof(bytes));
        if (!pe_read(image, image->debug.address + i * DEBUG_ENTRY_SIZE, bytes, sizeof(bytes)))
            return false;
        uint32_t record = u32_at(&cursor, 20);
        if (u32_at(&cursor, 12) != DEBUG_CODEVIEW || !pe_read(image, record, bytes, 24) ||
            memcmp(bytes, "RSDS", 4) != 0)
            continue;
        memcpy(codeview_ret->guid, bytes + 4, PE_GUID_SIZE);
        codeview_ret->age = u32_at(&cursor, 20);
        return pe_read_string(image, record + 24, path);
    }
    return false;
}

void pe_put_store_path(struct buffer *path, const char *name, uint32_t time_stamp,
                       uint32_t image_size)
{
    buffer_printf(path, "%s/%08X%x/%s", name, time_stamp, image_size, name);
}

static bool read_function(const struct pe_image *image, uint32_t address,
                          struct pe_function *function_ret)
{
    uint32_t words[3];
    if (!pe_read(image, address, words, sizeof(words)))
        return false;
    *function_ret = (struct pe_function){words[0], words[1], words[2]};
    return true;
}

bool pe_get_function(const struct pe_image *image, uint32_t index, struct pe_function *function_ret)
{
    return read_function(image, image->functions.address + index * PE_FUNCTION_SIZE, function_ret);
}

bool pe_find_function(const struct pe_image *image, uint32_t address,
                      struct pe_function *function_ret)
{
    for (uint32_t low = 0, high = image->functions.size / PE_FUNCTION_SIZE; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (!pe_get_function(image, middle, function_ret))
            return false;
        if (address < function_ret->start)
            high = middle;
        else if (address >= function_ret->end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

bool pe_read_unwind(const struct pe_image *image, const struct pe_function *function,
                    struct pe_unwind *unwind_ret)
{
    /* An odd address is that of another entry, whose information this one shares. */
    if (function->unwind & 1) {
        *unwind_ret = (struct pe_unwind){.is_chained = true};
        return read_function(image, function->unwind - 1, &unwind_ret->parent);
    }
    uint8_t header[4];
    if (!pe_read(image, function->unwind, header, sizeof(header)))
        return false;
    unsigned version = header[0] & 7;
    unwind_ret->is_chained = header[0] >> 3 & UNWIND_IS_CHAINED;
    unwind_ret->prologue_size = header[1];
    unwind_ret->slot_count = header[2];
    unwind_ret->frame_register = header[3] & 15;
    unwind_ret->frame_offset = (header[3] >> 4) * 16U;
    uint32_t slots = function->unwind + (uint32_t)sizeof(header);
    return (version == 1 || version == 2) &&
           (!header[2] || pe_read(image, slots, unwind_ret->slots, header[2] * 2U)) &&
           (!unwind_ret->is_chained ||
            read_function(image, slots + (header[2] + 1U) / 2 * 4, &unwind_ret->parent));
}

uint32_t pe_function_entry(const struct pe_image *image, struct pe_function function)
{
    struct pe_unwind unwind;
    for (int depth = 0;
         depth < PE_MAX_CHAIN && pe_read_unwind(image, &function, &unwind) && unwind.is_chained;
         depth++)
        function = unwind.parent;
    return function.start;
}

uint32_t pe_function_end(const struct pe_image *image, struct pe_function function)
{
    uint32_t entry = pe_function_entry(image, function);
    for (struct pe_function next;
         pe_find_function(image, function.end, &next) && pe_function_entry(image, next) == entry;)
        function = next;
    return function.end;
}
